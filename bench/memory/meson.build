executable('pairs', 'pairs.c', c_args: '-fno-builtin', dependencies: [shared_dep, dependency('threads')])
