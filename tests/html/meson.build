test('html', executable('html', 'writer.c', 'shop.c', dependencies: [support_dep, internal_dep]),
  suite: 'html',
  timeout: 120,
)

# Through env, so that a machine without Node fails this test and not the setup. It needs `npm ci` too.
test('page', find_program('env'),
  args: ['node', files('page.test.mjs'), executable('pages', 'pages.c', 'shop.c', dependencies: internal_dep)],
  suite: 'readers',
  timeout: 300,
)
