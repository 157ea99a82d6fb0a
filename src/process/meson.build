prof_sources += files(
  'background.c',
  'exec_events.c',
  'libc_threads.c',
  'privileges.c',
  'signal_guard.c',
  'thread_events.c',
)
