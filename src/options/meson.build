prof_sources += files('config.c', 'config_syntax.c', 'flags.c', 'options.c', 'quantity.c', 'settings.c', 'table.c', 'value.c')
