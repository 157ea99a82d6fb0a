test('pprof',
  executable('pprof', 'damage.c', 'foreign.c', 'helpers.c', 'merging.c', 'round_trip.c',
    c_args: '-DSAMPLES_FOLDER="@0@"'.format(meson.current_source_dir() / 'samples'),
    dependencies: [support_dep, sample_dep],
  ),
  suite: 'pprof',
  timeout: 120,
)

# speedscope needs `npm ci`.
foreach reader : ['Go', 'Speedscope']
  test(reader.to_lower(), python, args: [files('readers.py'), prof_command, reader], suite: 'readers', timeout: 300)
endforeach
