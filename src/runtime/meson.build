hot_path_sources += files('return_stubs.c')
hot_path_sources += files('arena.c', 'call_on_stack.c', 'descriptors.c', 'rcu.c', 'stack_table.c', 'task_file.c', 'thread.c')
hot_path_sources += files('event_ring.c', 'pages.c', 'sandbox.c', 'segmented_array.c', 'trampolines.c')
subdir('labels')
