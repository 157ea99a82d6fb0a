prof_sources += files('destination.c', 'file.c', 'file_name.c', 'file_store.c', 'rotation.c', 'retention.c')
subdir('upload')
