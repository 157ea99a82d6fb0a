executable('medians', 'medians.c', dependencies: shared_dep)
executable('medians-google', 'medians_google.cpp', dependencies: dependency('benchmark'))

executable('suite', 'suite.c', c_args: '-DEXTRA_RECORDS=0', dependencies: shared_dep)
executable('suite-slower', 'suite.c', c_args: '-DEXTRA_RECORDS=1000', dependencies: shared_dep)
