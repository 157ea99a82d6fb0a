hot_path_sources += files('arena.c', 'descriptors.c', 'rcu.c', 'stack_table.c', 'task_file.c', 'thread.c')
hot_path_sources += files('pages.c', 'segmented_array.c')
subdir('labels')
