prof_sources += files('options.c', 'quantity.c', 'settings.c', 'table.c', 'value.c')
