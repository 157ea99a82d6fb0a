# Budgets and the fixture.
subjects = []
foreach name, flags : {'bare': ['-g0'], 'counted': ['-g', '-finstrument-functions'], 'plain': ['-g']}
  subjects += static_library('subject-' + name, 'subjects' / name + '.c',
    c_args: flags,
    include_directories: source_include,
    override_options: ['optimization=2', 'b_sanitize=none'],
  )
endforeach

budget_tests = {
  'budgets': executable('budgets', 'budgets.c', link_whole: subjects, dependencies: [support_dep, shared_dep]),
  'min_duration': executable('min-duration', 'min_duration.c', link_whole: subjects, dependencies: [support_dep, shared_dep]),
  'verdicts': executable('verdicts', 'verdicts.c', dependencies: [support_dep, sample_dep]),
  'writers': executable('writers', 'writers.c', dependencies: [support_dep, sample_dep]),
}
# Debian's Check is static only, so the other kind is made from it.
check_archive = check_dep.get_variable(pkgconfig: 'libdir', default_value: '') / 'libcheck_pic.a'
if import('fs').exists(check_archive)
  shared_check = shared_library('check',
    configure_file(output: 'no_code.c', command: ['true'], capture: true), # meson wants a source
    link_args: ['-s', '-Wl,--whole-archive,' + check_archive + ',--no-whole-archive',
                '-Wl,--version-script=' + meson.current_source_dir() / 'shared_check.map'],
    dependencies: check_dep,
  )
  budget_tests += {'budgets with a shared Check': executable('budgets-shared', 'budgets.c', '../support/support.c',
    '../support/work.c',
    link_whole: subjects,
    link_with: shared_check,
    dependencies: [shared_dep, check_dep.partial_dependency(compile_args: true), dependency('threads')],
  )}
endif
foreach name, program : budget_tests
  test(name, program, env: name.contains('shared') ? ['CK_RUN_CASE=heap'] : [], suite: 'budgets', timeout: 120)
endforeach

test('fixture', python,
  args: [files('fixture.py'),
         executable('fixture-user', 'fixture_user.c', link_whole: subjects, dependencies: [support_dep, shared_dep])],
  suite: 'budgets',
  timeout: 300,
)
if get_option('b_sanitize') == 'none'
  test('budgets in each build', python, args: [files('budget_builds.py'), prof_library], suite: 'budgets', timeout: 300)
endif

foreach name : ['gcc', 'g++', 'clang', 'clang++']
  compiler = find_program(name, required: false)
  if compiler.found()
    test('prof_test.h in each standard of ' + name, python,
      args: [files('header_standards.py'), compiler.full_path()],
      suite: ['budgets', 'variants'],
      timeout: 120,
    )
  endif
endforeach

# Benchmarks.
subdir('bench')
