prof_sources += files('array.c', 'buffer.c', 'dynamic_tables.c', 'error.c', 'fork.c', 'io.c', 'loader.c', 'log.c', 'nearest.c')
prof_sources += files('base64.c', 'pool.c', 'tally.c', 'text.c', 'words.c')
