traced_dep = declare_dependency(
  link_with: static_library('traced', 'traced.c', dependencies: support_dep),
  dependencies: support_dep,
)

# Where frames and hooks lie is up to the compiler, so each one builds these tests at two levels.
hazard_sources = ['exceptions.cpp', 'jumps.c', 'random_trees.c', 'shapes.c', 'stacks.c']
foreach name : meson.is_cross_build() ? [cc.cmd_array()[-1]] : ['gcc', 'clang']
  compiler = find_program(name, required: false)
  if not compiler.found()
    warning('Tracing will not be tested with @0@, which is missing'.format(name))
    continue
  endif
  foreach level : ['-O0', '-O2']
    objects = []
    foreach source : hazard_sources
      objects += custom_target(
        input: source,
        output: name + level + '-@BASENAME@.o',
        depfile: name + level + '-@BASENAME@.d',
        command: [compiler, level, '-g', '-fPIE', '-finstrument-functions', '-Wall', '-Wextra', '-D_GNU_SOURCE',
                  '-U_FORTIFY_SOURCE', '-I@SOURCE_ROOT@', '-I@SOURCE_ROOT@/src',
                  '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@'],
      )
    endforeach
    test('tracer with @0@ @1@'.format(name, level),
      executable('hazards-' + name + level, 'hazards.c', objects,
        dependencies: [traced_dep, shared_dep],
        link_language: 'cpp',
      ),
      suite: name + level == 'gcc-O2' ? 'tracer' : ['tracer', 'variants'],
      timeout: 120,
    )
  endforeach
endforeach

test('tracer',
  executable('tracer', 'features.c', 'options.c', 'sessions.c', 'spans.c', 'times.c',
    c_args: '-finstrument-functions',
    dependencies: [traced_dep, internal_dep],
    override_options: ['optimization=2'],
  ),
  suite: 'tracer',
  timeout: 120,
)

# These link statically and run under valgrind, and a sanitizer allows neither.
if get_option('b_sanitize') == 'none' and not meson.is_cross_build()
  test('tracer in whole programs', python,
    args: [files('programs.py'), prof_library, prof_archive],
    suite: 'tracer',
    timeout: 300,
  )
endif
