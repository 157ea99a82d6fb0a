traced_work = static_library('traced-work', 'traced.c',
  c_args: '-finstrument-functions',
  include_directories: source_include,
)
test('labels',
  executable('labels', 'blocks.c', 'reach.c', 'throws.cpp', link_with: traced_work,
    c_args: '-fno-builtin',
    dependencies: [support_dep, internal_dep],
  ),
  suite: 'labels',
  timeout: 120,
)
