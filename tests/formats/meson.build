test('formats',
  executable('formats', 'faults.c', 'folded.c', 'read_back.c', 'suite.c', 'text.c',
    dependencies: [support_dep, sample_dep],
    link_args: '-Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc',
  ),
  suite: 'formats',
  timeout: 120,
)

test('format readers', python,
  args: [files('readers.py'), executable('write-sample', 'write_sample.c', dependencies: sample_dep)],
  suite: 'formats',
  timeout: 120,
)
