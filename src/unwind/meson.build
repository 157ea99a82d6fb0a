hot_path_sources += files(
  'call_site.c', 'cfi.c', 'cursor.c', 'decode.c', 'eh_frame.c', 'elf_headers.c', 'epilogue.c', 'expression.c', 'infer.c',
  'modules.c', 'registered.c', 'rule_cache.c', 'stack.c', 'step.c', 'unwind.c', 'walk.c',
  host_machine.cpu_family() + '.c', host_machine.cpu_family() + '_code.c',
)
prof_sources += files('blocked.c', 'debug_frame.c', 'frame_search.c', 'prepare.c', 'proc_memory.c', 'snapshot.c')
