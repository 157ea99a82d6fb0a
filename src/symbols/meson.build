prof_sources += files(
  'binary.c', 'cache.c', 'debug_info.c', 'elf_file.c', 'find.c', 'frames.c', 'missing_debug_info.c', 'loaded.c', 'names.c',
  'eh_frame_ranges.c', 'plt.c', 'range_map.c', 'file_search.c', 'sink.c', 'source_function.c', 'symbol_table.c', 'unit_index.c',
)

# libiberty demangles C++ without libstdc++. It exists only as an archive, whose names must not become our exports.
prof_dependencies += [
  dependency('libdw'),
  dependency('libelf'),
  cc.find_library('iberty', has_headers: 'libiberty/demangle.h'),
  declare_dependency(link_args: '-Wl,--exclude-libs,libiberty.a'),
]
bundled_archives += '-liberty'
