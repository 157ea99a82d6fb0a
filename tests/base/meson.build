test('base', executable('base', 'base.c', dependencies: [support_dep, internal_dep]), suite: 'base')
