test('locks', executable('locks', 'holders.c', 'kinds.c', 'standard.cpp', 'waits.c', dependencies: [support_dep, internal_dep]),
  suite: 'locks',
  timeout: 120,
)
