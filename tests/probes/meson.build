if not has_probes
  warning('Probes will not be tested, since the headers of Zydis 4 are missing')
  subdir_done()
endif

probe_plugins = [shared_module('probed', 'plugin.c'), shared_module('unprobed', 'plugin.c')]
test('probes',
  executable('probes', 'counts.c', 'entries_' + host_machine.cpu_family() + '.c', 'hazards.c', 'probes.c', 'returns.cpp',
    c_args: ['-g', '-DPLUGIN="@0@"'.format(probe_plugins[0].full_path()),
             '-DOTHER_PLUGIN="@0@"'.format(probe_plugins[1].full_path())],
    dependencies: [support_dep, internal_dep],
  ),
  depends: probe_plugins,
  suite: 'probes',
  timeout: 300,
)

if get_option('b_sanitize') == 'none' and not meson.is_cross_build()
  test('probes in whole programs', python,
    args: [files('programs.py'), prof_command],
    depends: preload_library,
    suite: 'probes',
    timeout: 300,
  )
endif
