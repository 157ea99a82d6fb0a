hot_path_sources += files('edges.c', 'frames.c', 'hooks.c', 'locate.c', 'slots.c', 'stack.c', 'timing.c', 'tree.c')
prof_sources += files('ledger.c', 'linkage.c', 'report.c', 'slots_control.c', 'ticks.c', 'tracer.c')
