page_files = files(
  'page/blocks.js', 'page/boxes.js', 'page/costs.js', 'page/detail.js', 'page/dom.js', 'page/filters.js',
  'page/flame.js', 'page/functions.js', 'page/heading.js', 'page/index.html', 'page/layout.js', 'page/main.js',
  'page/names.js', 'page/paint.js', 'page/profile.js', 'page/search.js', 'page/source.js', 'page/state.js',
  'page/style.css', 'page/table.js', 'page/units.js',
)
page_files += files('page/noise.js')

prof_sources += files('html.c', 'sources.c')

prof_sources += files('diff.c')
prof_sources += custom_target(
  input: page_files,
  output: 'page.c',
  command: [find_program('python3', native: true), files('embed.py'), '@OUTPUT@', '@INPUT@'],
)
