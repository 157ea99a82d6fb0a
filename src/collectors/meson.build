prof_sources += files('caller_log.c', 'jit_frames.c')
hot_path_sources += files('caller_entry.c')

subdir('sampler')
subdir('tracer')
subdir('heap')
subdir('locks')
subdir('instructions')
subdir('labels')
