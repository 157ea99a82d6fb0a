prof_sources += files(
  'background.c',
  'caller_log.c',
  'exec_events.c',
  'image.c',
  'patch.c',
  'privileges.c',
  'signal_guard.c',
  'thread_events.c',
)
hot_path_sources += files('caller_entry.c')
