describe = executable('describe', 'describe.c', dependencies: internal_dep)
test('symbols-builds', python, args: [files('test_builds.py'), describe], suite: ['symbols', 'slow'], timeout: 300)

# Scripts compile these. This tells clang-tidy and editors that they are C++20.
static_library('coroutines', 'fixtures/outlined.cpp', '../tracer/programs/coroutine.cpp',
  include_directories: source_include,
  build_by_default: false,
  cpp_args: '-Wno-unknown-pragmas',
  override_options: ['cpp_std=c++20'],
)

name_self = []
foreach build_id : ['sha1', 'none']
  name_self += executable('name-self-' + build_id, 'name_self.c',
    c_args: '-fno-pie',
    link_args: ['-no-pie', '-Wl,--build-id=' + build_id],
    dependencies: internal_dep,
  )
endforeach
test('symbols-executable', python, args: [files('test_executable.py'), name_self], suite: 'symbols', timeout: 120)

later_arguments = [files('test_later.py'), prof_command]
foreach name, flags : {'stripped-sampled': [], 'stripped-traced': ['-finstrument-functions']}
  later_arguments += executable(name, 'fixtures/stripped.c',
    c_args: ['-gdwarf-4', flags],
    link_args: '-Wl,--build-id',
    dependencies: prof_dep,
  )
endforeach
later_arguments += shared_module('loopback', 'fixtures/loopback.c', override_options: ['b_sanitize=none'])
test('symbols-later', python, args: [later_arguments, 'Command'], suite: 'symbols', timeout: 180)
test('symbols-pprof', python, args: [later_arguments, 'Pprof'], suite: 'readers', timeout: 180)

symbol_fixtures = [shared_module('focus', 'fixtures/focus.cpp', cpp_args: '-g', name_prefix: '')]
foreach name, flags : {
  'alpha': [['-g', '-DHIDDEN=alpha'], '-Wl,--build-id'],
  'omega': [['-g', '-DHIDDEN=omega'], '-Wl,--build-id'],
  'alpha-no-id': [['-g', '-DHIDDEN=alpha'], '-Wl,--build-id=none'],
  'omega-no-id': [['-g', '-DHIDDEN=omega'], '-Wl,--build-id=none'],
  'plain': [['-g0', '-DHIDDEN=alpha'], []],
  'stripped': [['-DHIDDEN=alpha'], '-s'],
}
  symbol_fixtures += shared_module(name, 'fixtures/plugin.c',
    c_args: flags[0],
    link_args: flags[1],
    name_prefix: '',
    override_options: ['b_sanitize=none'],
  )
endforeach

symbol_tests = {'symbols': ['files_test.c', 'find_test.c', 'range_map_test.c', 'sink_test.c', 'suite.c']}
if get_option('b_sanitize') == 'none'
  symbol_tests += {'symbols-memory': ['memory_test.c']}
endif
foreach name, sources : symbol_tests
  test(name,
    executable(name, sources, 'helpers.c',
      c_args: ['-g', '-DFIXTURE_FOLDER="@0@"'.format(meson.current_build_dir())],
      dependencies: (name == 'symbols-memory' ? [inject_dep] : []) + [support_dep, internal_dep],
    ),
    depends: symbol_fixtures,
    suite: 'symbols',
    timeout: 120,
  )
endforeach
