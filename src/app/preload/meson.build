# It shares libprof.so with a program that links that too, and finds it in its own folder, wherever that is.
preload_library = shared_library('prof-preload', 'preload.c',
  c_args: library_arguments,
  dependencies: shared_dep,
  link_args: ['-Wl,-z,nodelete', '-Wl,-z,now'],
  install: true,
  install_rpath: '$ORIGIN',
)
