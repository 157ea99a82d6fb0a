prof_sources += files('passes.c')
