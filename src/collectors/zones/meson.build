prof_sources += files('hooks.c', 'tables.c', 'zones.c')
