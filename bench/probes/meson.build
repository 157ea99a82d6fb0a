# SQLite is linked in as its distribution built it, with the names of its static functions.
executable('sqlite', 'sqlite.c',
  dependencies: [shared_dep, cc.find_library('sqlite3', static: true), cc.find_library('m'), dependency('threads')],
)
executable('timed', 'timed.c', c_args: '-O2', dependencies: shared_dep)
