prof_sources += files('outlet.c')
