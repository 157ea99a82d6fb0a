prof_sources += files(
  'background.c',
  'exec_events.c',
  'image.c',
  'patch.c',
  'privileges.c',
  'signal_guard.c',
  'thread_events.c',
)
