# Profiles made up for the tests of every format.
sample_dep = declare_dependency(
  link_with: static_library('test-sample', 'sample.c', 'sample_frames.c', dependencies: internal_dep),
  dependencies: internal_dep,
)

test('model',
  executable('model', 'combining.c', 'names.c', 'noise.c', 'profile.c', 'query.c', 'suite.c', 'summary.c', 'timeline.c',
    dependencies: [support_dep, sample_dep],
  ),
  suite: 'model',
  timeout: 120,
)
