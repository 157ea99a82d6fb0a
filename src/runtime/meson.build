hot_path_sources += files('arena.c', 'gate.c', 'stack_table.c', 'task_file.c', 'thread.c')
subdir('labels')
