prof_sources += files('file.c', 'file_name.c', 'file_store.c')
