test('format readers', python,
  args: [files('readers.py'), executable('write-sample', 'write_sample.c', dependencies: sample_dep)],
  suite: 'formats',
  timeout: 120,
)
