prof_sources += files('durations.c', 'metric.c', 'nodes.c', 'pool.c', 'profile.c', 'table.c')
