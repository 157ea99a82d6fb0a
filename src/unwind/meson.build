hot_path_sources += files(
  'cfi.c', 'cursor.c', 'decode.c', 'eh_frame.c', 'expression.c', 'elf_headers.c', 'modules.c', 'rule_cache.c', 'stack.c',
  'step.c', 'unwind.c', 'walk.c', host_machine.cpu_family() + '.c',
)
prof_sources += files('blocked.c', 'proc_memory.c', 'frame_search.c', 'prepare.c', 'snapshot.c')
