# In your own project: prof_dep = dependency('prof'), and check_dep = dependency('check').
if not has_probes
  subdir_done()
endif

test('example of budgets',
  executable('words_test', 'words_test.c', 'words.c', c_args: '-g', dependencies: [prof_dep, check_dep]),
  workdir: meson.current_build_dir(),
  suite: 'examples',
  timeout: 120,
)
