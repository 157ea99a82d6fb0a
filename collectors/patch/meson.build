prof_sources += files(
  'background.c',
  'caller_log.c',
  'definitions.c',
  'exec_events.c',
  'image.c',
  'libc_threads.c',
  'patch.c',
  'privileges.c',
  'signal_guard.c',
  'slots.c',
  'thread_events.c',
)
hot_path_sources += files('caller_entry.c')
