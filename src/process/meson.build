prof_sources += files(
  'background.c',
  'exec_events.c',
  'libc_threads.c',
  'privileges.c',
  'signal_guard.c',
  'thread_events.c',
  'thread_registry_control.c',
)
hot_path_sources += files('thread_registry.c')
prof_sources += files('confinement.c', 'memory_lock.c')
shared_only_sources += files('at_load.c')
