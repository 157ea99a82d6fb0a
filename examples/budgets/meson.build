# In your own project: prof_dep = dependency('prof'), and check_dep = dependency('check').
if not has_probes
  subdir_done()
endif

test('example of budgets',
  executable('words_test', 'words_test.c', 'words.c', c_args: '-g', dependencies: [prof_dep, check_dep]),
  # With its usual quarantine, AddressSanitizer gives each allocation fresh pages, which can take half of the time.
  env: ['ASAN_OPTIONS=quarantine_size_mb=1'],
  workdir: meson.current_build_dir(),
  suite: 'examples',
  timeout: 120,
)
