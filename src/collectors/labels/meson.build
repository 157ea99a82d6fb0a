prof_sources += files('blocks.c', 'jumps.c', 'labels.c')
