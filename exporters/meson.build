prof_sources += files('file.c', 'file_name.c', 'file_store.c', 'rotation.c', 'shelf.c')
subdir('upload')
