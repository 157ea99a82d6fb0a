test('options',
  executable('options', 'config.c', 'layers.c', 'main.c', 'values.c',
    c_args: '-DOPTIONS_PAGE="@0@"'.format(meson.project_source_root() / 'docs/options.md'),
    dependencies: [support_dep, internal_dep],
  ),
  suite: 'options',
  timeout: 120,
)
