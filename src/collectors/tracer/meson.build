hot_path_sources += files(
  'calibration.c', 'edges.c', 'frames.c', 'hooks.c', 'locate.c', 'hook_state.c', 'slow_path.c', 'stack.c', 'timing.c',
  'tree.c',
)
prof_sources += files('trace_buffer.c', 'linkage.c', 'report.c', 'hook_state_control.c', 'tracer.c')
