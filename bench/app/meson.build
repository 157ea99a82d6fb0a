executable('orders', 'orders.c',
  dependencies: [dependency('sqlite3'), dependency('threads')],
  include_directories: source_include,
)
