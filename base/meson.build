prof_sources += files('array.c', 'buffer.c', 'error.c', 'io.c', 'log.c', 'nearest.c')
