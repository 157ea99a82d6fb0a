test('interpose',
  executable('interpose', 'main.c', 'background.c', 'entries.c', 'exec_events.c', 'signal_guard.c', 'thread_events.c',
    dependencies: [support_dep, internal_dep],
  ),
  suite: 'interpose',
  timeout: 120,
)

# One library has only the old kind of hash table, and one plugin a read-only GOT.
eager = ['-Wl,-z,now', '-Wl,-z,relro']
defines = shared_library('defines', 'defines.c',
  include_directories: source_include,
  link_args: '-Wl,--version-script=' + meson.current_source_dir() / 'defines.map',
  link_depends: 'defines.map',
)
interposes = shared_library('interposes', 'interposes.c',
  include_directories: source_include,
  link_args: '-Wl,--hash-style=sysv',
)
calls = shared_library('calls', 'calls.c', include_directories: source_include, link_with: defines)
calls_plugin = shared_module('calls-plugin', 'calls.c', include_directories: source_include, link_with: defines)
slow_plugin = shared_module('slow-relocation', 'slow_relocation.c',
  c_args: '-fno-plt',
  include_directories: source_include,
  link_args: eager,
)

foreach way, flags : {
  'lazy': [[], ['-Wl,-z,lazy']],
  'eager': [['-fno-plt'], eager],
  'fixed-address': [['-fno-pie'], ['-no-pie']],
}
  test('binding-' + way,
    executable('binding-' + way, 'binding.c',
      c_args: [flags[0], '-DPLUGIN="@0@"'.format(calls_plugin.full_path()),
               '-DSLOW_PLUGIN="@0@"'.format(slow_plugin.full_path())],
      dependencies: [support_dep, internal_dep],
      export_dynamic: true,
      link_args: flags[1],
      link_with: [interposes, calls, defines],
      pie: way != 'fixed-address',
    ),
    depends: [calls_plugin, slow_plugin],
    suite: 'interpose',
    timeout: 120,
  )
endforeach

if host_machine.cpu_family() == 'aarch64'
  # The start files may lack the mark, and then the whole library would.
  guarded = shared_library('guarded', 'guarded.c',
    c_args: '-mbranch-protection=bti',
    link_args: '-nostdlib',
    override_options: ['b_sanitize=none'],
  )
  test('branch-targets',
    executable('branch-targets', 'branch_targets.c', dependencies: [support_dep, internal_dep], link_with: guarded),
    suite: 'interpose',
  )
endif
