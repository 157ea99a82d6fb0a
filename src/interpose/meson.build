prof_sources += files('definitions.c', 'dynamic_tables.c', 'interpose.c', 'got.c')
