test('benchmark loops',
  executable('loops', 'loops.c', 'statistics.c', dependencies: [support_dep, internal_dep]),
  suite: 'benchmarks',
  timeout: 120,
)

# Optimised in any build, since what the compiler leaves of a body is part of the test.
sample_benchmarks = executable('samples', 'samples.c', 'faulty.c', dependencies: shared_dep,
                               override_options: 'optimization=2')
test('benchmark programs', python, args: [files('programs.py'), sample_benchmarks], suite: 'benchmarks', timeout: 180)

# A sanitized library runs only with the runtime of the compiler that built it, so those builds have just the above.
if get_option('b_sanitize') == 'none'
  foreach name : ['gcc', 'g++', 'clang', 'clang++']
    compiler = find_program(name, required: false)
    if compiler.found()
      test('benchmarks built with ' + name, python,
        args: [files('builds.py'), compiler.full_path(), prof_library, prof_archive],
        suite: 'benchmarks',
        timeout: 180,
      )
    else
      warning('Benchmarks will not be tested with @0@, which is missing'.format(name))
    endif
  endforeach
  test('benchmark example', python,
    args: [files('example.py'), meson.global_build_root()],
    depends: [prof_library, prof_command],
    suite: 'benchmarks',
    timeout: 180,
  )
endif
