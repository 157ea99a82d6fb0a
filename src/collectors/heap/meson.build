prof_sources += files('curves.c', 'heap.c', 'install.c', 'snapshot.c')
hot_path_sources += files('extension_hooks.c', 'hooks.c', 'live_table.c', 'recording.c', 'sampling.c')
