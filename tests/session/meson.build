static_plugin = shared_module('static-plugin', 'plugin.c', dependencies: internal_dep, link_args: '-Wl,-Bsymbolic')
shared_plugin = shared_module('shared-plugin', 'plugin.c', dependencies: shared_dep)

test('session',
  executable('session', 'jumps.c', 'main.c',
    'overloads.cpp', 'owners.c', 'process.c', 'repeats.c', 'rules.c', 'settings.c',
    c_args: [
      '-DSTATIC_PLUGIN="@0@"'.format(static_plugin.full_path()),
      '-DSHARED_PLUGIN="@0@"'.format(shared_plugin.full_path()),
    ],
    dependencies: [support_dep, internal_dep],
  ),
  depends: [static_plugin, shared_plugin],
  suite: 'session',
  timeout: 120,
)

# A sanitized library runs only with the runtime of the compiler that built it.
sanitizers = get_option('b_sanitize')
foreach family, compilers : {'gcc': ['gcc', 'g++'], 'clang': ['clang', 'clang++']}
  foreach name : compilers
    compiler = find_program(name, required: false)
    if not compiler.found()
      warning('prof.h will not be tested with @0@, which is missing'.format(name))
    elif sanitizers == 'none' or family == cc.get_id()
      test('header with ' + name, python,
        args: [files('header.py'), compiler.full_path(), prof_library] + (sanitizers == 'none' ? [] : ['-fsanitize=' + sanitizers]),
        suite: name == 'gcc' ? 'session' : ['session', 'variants'],
        timeout: 120,
      )
    endif
  endforeach
endforeach
