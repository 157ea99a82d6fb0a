prof_sources += files('definitions.c', 'image.c', 'patch.c', 'slots.c')
