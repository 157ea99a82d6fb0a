if host_machine.cpu_family() == 'x86_64'
  prof_sources += files('instructions.c')
  hot_path_sources += files('decoder.c', 'handler.c', 'interpreter.c', 'system_calls.c')
else
  prof_sources += files('unsupported.c')
endif
