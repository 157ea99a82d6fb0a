add_languages('cpp', native: false)
python = find_program('python3')

# Check's main and the helpers that every test program shares. Add internal_dep, or shared_dep for the shared library.
support_dep = declare_dependency(
  link_with: static_library('test-support',
    'support/internals.c', 'support/sessions.c', 'support/support.c', 'support/work.c',
    dependencies: check_dep,
    include_directories: source_include,
  ),
  dependencies: [check_dep, dependency('threads')],
  include_directories: source_include,
)

# Makes calls fail. It replaces malloc, as a sanitizer does.
inject_dep = get_option('b_sanitize') != 'none' ? disabler() : declare_dependency(
  link_with: shared_library('inject', 'faults/blocks.c', 'faults/inject.c',
    c_args: ['-fno-builtin', '-fno-optimize-sibling-calls'],
    include_directories: source_include,
    link_args: '-Wl,-z,now',
  ),
)

# For tests of what the timer engines sample. Those see a thread only at the kernel's tick, and a neighbour that wakes in
# step with the tick, as one that writes a profile each millisecond does, can take every tick of their CPU.
run_alone = {'is_parallel': false, 'priority': -1}

# A plain `meson test` leaves three suites to CI. "readers" needs Go, Node, a browser or a server, "packaging" builds
# the project again in several ways, and "slow" runs many variants of what other tests cover once.
# Distributions set DEBUGINFOD_URLS for everyone, and no test may ask their servers.
no_servers = ['DEBUGINFOD_URLS=']
add_test_setup('quick', exclude_suites: ['readers', 'packaging', 'slow'], env: no_servers, is_default: true)
add_test_setup('all', env: no_servers)

foreach folder : ['base', 'model', 'formats', 'pprof', 'html', 'runtime', 'unwind', 'symbols', 'interpose', 'sampler',
                  'tracer', 'probes', 'heap', 'locks', 'instructions',
                  'labels', 'timeline', 'options', 'exporters', 'session', 'app', 'testing', 'cli',
                  'structure', 'isolation', 'faults', 'hosts', 'soak', 'packaging', 'compatibility', 'docs']
  subdir(folder)
endforeach
