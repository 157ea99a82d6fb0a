prof_sources += files(
  'background.c',
  'counter_events.c',
  'exec_events.c',
  'exit_events.c',
  'fence.c',
  'go_exit.c',
  'large_stack.c',
  'libc_threads.c',
  'own_table.c',
  'privileges.c',
  'safe_point.c',
  'signal_guard.c',
  'signal_hooks.c',
  'signal_stack_control.c',
  'thread_events.c',
  'thread_registry_control.c',
  'unload_events.c',
  'writer.c',
)
prof_sources += files('confinement.c', 'memory_lock.c', 'sandbox_events.c', 'seccomp_filter.c', 'thread_stacks.c')
hot_path_sources += files('signal_mask.c', 'signal_stack.c', 'thread_registry.c')
