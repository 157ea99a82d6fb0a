# Only the command and the tests read files, so these stay out of the libraries.
reader_sources = files(
  'call_graph.c', 'callgrind.c', 'folded.c', 'known_formats.c', 'page.c', 'perf_lines.c', 'perf_script.c', 'read.c',
  'text_file.c',
)
