prof_sources += files('definitions.c', 'got.c', 'interpose.c', 'module_edit.c')
