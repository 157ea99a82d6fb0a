prof_sources += files(
  'callgrind.c', 'description.c', 'folded_read.c', 'folded_write.c', 'format.c', 'json.c', 'list.c', 'notes.c', 'pstats.c',
  'perfetto.c', 'values.c',
)
subdir('pprof')
subdir('html')
subdir('text')
