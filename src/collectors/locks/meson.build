prof_sources += files('locks.c')
hot_path_sources += files('hooks.c', 'waits.c')
