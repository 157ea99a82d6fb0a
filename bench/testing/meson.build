bodies = static_library('bodies', 'bodies.c')
executable('medians', 'medians.c', link_with: bodies, dependencies: prof_dep)
executable('medians-google', 'medians_google.cpp', link_with: bodies, dependencies: dependency('benchmark'))

executable('suite', 'suite.c', c_args: '-DEXTRA_RECORDS=0', dependencies: prof_dep)
executable('suite-slower', 'suite.c', c_args: '-DEXTRA_RECORDS=1000', dependencies: prof_dep)
