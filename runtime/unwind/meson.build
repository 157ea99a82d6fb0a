hot_path_sources += files('image.c', 'modules.c')
