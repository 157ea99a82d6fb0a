prof_sources += files('locks.c', 'plain_mutex.c')
hot_path_sources += files('contention.c', 'hooks.c', 'recording.c', 'waits.c')
