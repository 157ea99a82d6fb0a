test('short-options', executable('short-options', 'short_options.c', dependencies: [support_dep, shared_dep]),
  suite: 'compatibility',
)
test('abi', find_program('abi.sh'), args: ['check', prof_library], suite: ['compatibility', 'packaging'])
