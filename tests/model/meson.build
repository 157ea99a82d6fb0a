# Profiles made up for the tests of every format.
sample_dep = declare_dependency(
  link_with: static_library('test-sample', 'sample.c', dependencies: [check_dep, internal_dep]),
  dependencies: [check_dep, internal_dep],
)
