# Two libraries with the same layout, so that one's literal takes the address of the other's.
zone_plugins = []
foreach name : ['one', 'two']
  zone_plugins += shared_module('zone-' + name, 'plugin.c',
    c_args: '-DZONE_NAME="@0@"'.format(name),
    include_directories: source_include,
  )
endforeach

test('timeline',
  executable('timeline', 'events.c', 'ring.c', 'slow.c', 'suite.c', 'zones.c',
    c_args: '-DPLUGIN_FOLDER="@0@"'.format(meson.current_build_dir()),
    dependencies: [support_dep, internal_dep],
    export_dynamic: true,
  ),
  depends: zone_plugins,
  kwargs: run_alone,
  suite: 'timeline',
  timeout: 120,
)

test('perfetto', python,
  args: [
    files('perfetto.py'),
    prof_command,
    executable('shop', 'shop.c', dependencies: [shared_dep, dependency('threads')]),
    executable('shop-traced', 'shop.c', c_args: '-finstrument-functions', dependencies: [shared_dep, dependency('threads')]),
  ],
  suite: 'readers',
  timeout: 300,
)
