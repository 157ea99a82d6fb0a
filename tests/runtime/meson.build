test('runtime', executable('runtime', 'runtime.c', dependencies: [support_dep, internal_dep]), suite: 'runtime', timeout: 120)
