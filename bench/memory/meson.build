executable('pairs', 'pairs.c', c_args: '-fno-builtin', dependencies: [prof_dep, dependency('threads')])
