# These bring their own sanitizers, and a sanitized library can't run under another.
if get_option('b_sanitize') == 'none'
  foreach group : ['Sanitizers', 'Valgrind', 'Debuggers', 'Builds']
    test('hosts-' + group.to_lower(), python,
      args: [files('tools.py'), prof_library, prof_archive, group],
      kwargs: group == 'Valgrind' ? {} : run_alone,
      suite: group == 'Builds' ? 'hosts' : ['hosts', 'slow'],
      timeout: 300,
    )
  endforeach
endif

# A sanitizer has process state of its own, and the emulator has no floating-point traps.
if get_option('b_sanitize') == 'none' and not meson.is_cross_build()
  state_programs = []
  foreach name, flags : {'process-state': [], 'process-state-traced': ['-finstrument-functions']}
    state_programs += executable(name, 'process_state.c',
      c_args: flags,
      dependencies: [shared_dep, dependency('threads'), cc.find_library('m')],
    )
  endforeach
  test('hosts-process-state', python,
    args: [files('process_state.py'), state_programs, preload_library],
    suite: 'hosts',
  )
endif
