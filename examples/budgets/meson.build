# In your own project: prof_dep = dependency('prof'), and check_dep = dependency('check').
counted_words = static_library('counted-words', 'words.c', c_args: '-finstrument-functions')

test('example of budgets',
  executable('words_test', 'words_test.c', link_with: counted_words, dependencies: [prof_dep, check_dep]),
  workdir: meson.current_build_dir(),
  suite: 'examples',
  timeout: 120,
)
