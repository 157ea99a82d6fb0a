hot_path_sources += files('labels.c')
