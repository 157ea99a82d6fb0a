executable('page-server', 'server.c', dependencies: internal_dep)
