test('html', executable('html', 'excerpt.c', 'writer.c', 'shop.c', dependencies: [support_dep, sample_dep]),
  suite: 'html',
  timeout: 120,
)

# Through env, so that a machine without Node fails these tests and not the setup. They need `npm ci` too.
pages = executable('pages', 'pages.c', 'shop.c', dependencies: sample_dep)
foreach name : ['page', 'firefox']
  test(name, find_program('env'), args: ['node', files(name + '.test.mjs'), pages], suite: 'readers', timeout: 300)
endforeach
