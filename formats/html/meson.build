page_files = files(
  'page/axis.js', 'page/blocks.js', 'page/boxes.js', 'page/costs.js', 'page/curves.js', 'page/detail.js',
  'page/dom.js', 'page/events.js', 'page/filters.js', 'page/flame.js', 'page/functions.js', 'page/heading.js',
  'page/index.html', 'page/lane_paint.js', 'page/lanes.js', 'page/layout.js', 'page/lists.js', 'page/locks.js',
  'page/main.js', 'page/names.js', 'page/noise.js', 'page/overview.js', 'page/paint.js', 'page/processes.js',
  'page/profile.js', 'page/search.js', 'page/selection.js', 'page/slow.js', 'page/source.js', 'page/spans.js',
  'page/state.js', 'page/style.css', 'page/table.js', 'page/timeline.js', 'page/units.js', 'page/work.js',
)

prof_sources += files('diff.c', 'excerpt.c', 'html.c', 'sources.c', 'stored.c', 'timeline.c')
prof_sources += custom_target(
  input: page_files,
  output: 'page.c',
  command: [find_program('python3', native: true), files('embed.py'), '@OUTPUT@', '@INPUT@'],
)
