prof_sources += files('linked.c', 'namespace.c')

# The command and the tests link libm instead.
math_source = files('math.c')
math_arguments = ['-fno-builtin', '-fno-math-errno']

shared_only_sources += files('cleanups.c', 'libraries.c')
