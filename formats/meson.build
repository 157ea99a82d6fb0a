prof_sources += files()
subdir('pprof')
subdir('html')
