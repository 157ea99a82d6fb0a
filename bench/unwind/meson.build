executable('walk', 'walk.c', dependencies: [internal_dep, dependency('libunwind')])
