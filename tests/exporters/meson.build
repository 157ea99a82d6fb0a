test('file', executable('file', 'file.c', dependencies: [support_dep, sample_dep]), suite: 'exporters', timeout: 120)
