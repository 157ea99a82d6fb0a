prof_sources += files('locks.c')
hot_path_sources += files('contention.c', 'hooks.c', 'recording.c', 'waits.c')
