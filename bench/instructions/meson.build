executable('steps', 'steps.c', dependencies: shared_dep)

# A hundred records more are 1% of the pipeline.
executable('suite-one-percent', '../testing/suite.c', c_args: '-DEXTRA_RECORDS=100', dependencies: shared_dep)
