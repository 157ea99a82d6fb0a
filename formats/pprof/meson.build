prof_sources += files(
  'decoder.c', 'encoder.c', 'gperftools.c', 'gzip.c', 'read.c', 'records.c', 'samples.c', 'vocabulary.c', 'wire.c',
  'timeline.c', 'write.c',
)
