# The compiler may not drop or merge the allocations that are being counted.
as_written = ['-fno-builtin']

heap_tests = executable('heap', 'allocating.c', 'estimates.c', 'lifetimes.c', 'peaks.c', 'threads.c',
  c_args: as_written,
  dependencies: [support_dep, internal_dep],
)
foreach topic : ['lifetimes', 'estimates', 'threads', 'peaks']
  test('heap-' + topic, heap_tests, env: {'CK_RUN_CASE': topic}, suite: 'heap', timeout: 120)
endforeach

# One program, built and run in many ways. Each way is [compiler flags, linker flags, library].
heap_plugin = shared_module('heap-plugin', 'plugin.c', c_args: [as_written, '-fno-plt'], link_args: '-Wl,-z,now')
ways = {
  'lazy': [[], ['-Wl,-z,lazy'], shared_dep],
  'eager': [['-fno-plt'], ['-Wl,-z,now', '-Wl,-z,relro'], shared_dep],
  'fixed-address': [['-fno-pie'], ['-no-pie'], shared_dep],
  'archive': [[], [], static_dep],
}
is_sanitized = get_option('b_sanitize') != 'none'
foreach sanitizer : is_sanitized ? [] : ['address', 'thread']
  flag = '-fsanitize=' + sanitizer
  if cc.links('int main(void) { return 0; }', args: flag, name: flag)
    ways += {sanitizer: [[flag], [flag], shared_dep]}
  endif
endforeach
if not is_sanitized
  archives = []
  foreach name : ['libdw', 'libelf', 'liblzma', 'zlib']
    archives += dependency(name, static: true)
  endforeach
  ways += {'own-malloc': [['-DHAS_OWN_MALLOC'], [], shared_dep]}
  if archives[0].version() == '0.192'
    test('heap-static', find_program('sh'),
      args: ['-c', 'echo "SKIPPED static: libdw 0.192 lacks part of its static library"; exit 77'],
      suite: 'heap',
    )
  else
    ways += {'static': [['-DIS_STATIC'], ['-static', static_link_arguments],
                        declare_dependency(link_with: prof_archive, dependencies: archives)]}
  endif
endif

family = {}
foreach way, build : ways
  family += {way: executable('family-' + way, 'family.c', 'operators.cpp',
    c_args: [as_written, build[0]],
    cpp_args: [as_written, build[0], '-fsized-deallocation'],
    dependencies: [build[2], dependency('threads')],
    include_directories: source_include,
    build_rpath: way == 'static' ? '' : meson.current_build_dir(), # nothing else leads to the plugin
    link_args: [build[1], '-Wl,--enable-new-dtags'],
    pie: way not in ['fixed-address', 'static'],
  )}
  # A sanitizer's dlopen forgets its caller's run path by itself.
  plugin = is_sanitized or way in ['address', 'thread'] ? heap_plugin.full_path() : 'libheap-plugin.so'
  test('heap-' + way, family[way], args: plugin, depends: heap_plugin, suite: 'heap', timeout: 120)
endforeach

if not is_sanitized
  chosen = []
  if cc.get_id() == 'clang'
    message('The heap is not tested under valgrind, which gives up on the debug information of clang')
    chosen = ['Peers.test_jemalloc', 'Peers.test_tcmalloc', 'Peers.test_mimalloc']
  endif
  test('heap-peers', python,
    args: [files('peers.py'), family['lazy'],
           executable('sqlite', 'sqlite.c', dependencies: [shared_dep, dependency('sqlite3')]), chosen],
    depends: heap_plugin,
    suite: 'heap',
    timeout: 180,
  )
endif

# A sanitizer's allocator is in one namespace only, and replaces mimalloc's.
if not is_sanitized
  detours = executable('detours', 'detours.c',
    c_args: [as_written, '-DPLUGIN="@0@"'.format(heap_plugin.full_path())],
    dependencies: [support_dep, internal_dep],
  )
  test('heap-detours', detours, depends: heap_plugin, suite: 'heap')
  if not meson.is_cross_build()
    # Without address randomisation, as under gdb, there is no room for trampolines above libc.
    test('heap-detours-crowded', find_program('setarch'), args: ['-R', detours], depends: heap_plugin, suite: 'heap')
  endif
  mimalloc = cc.find_library('mimalloc', required: not meson.is_cross_build(), disabler: true)
  foreach name, flags : {'mimalloc': [], 'mimalloc-heaps': ['-DUSES_HEAPS']}
    test('heap-' + name,
      executable(name, 'mimalloc.c', c_args: [as_written, flags], dependencies: [mimalloc, support_dep, internal_dep]),
      suite: 'heap',
    )
  endforeach
endif

# glibc 2.39 and later can turn a marked PLT into direct jumps.
marked_plt = ['-Wl,-z,mark-plt', '-Wl,-z,now']
if not is_sanitized and cc.has_multi_link_arguments(marked_plt, '-Wl,--fatal-warnings')
  test('heap-rewritten-plt',
    executable('family-marked-plt', 'family.c', 'operators.cpp',
      c_args: as_written,
      cpp_args: [as_written, '-fsized-deallocation'],
      dependencies: [shared_dep, dependency('threads')],
      link_args: marked_plt,
    ),
    args: heap_plugin,
    env: {'GLIBC_TUNABLES': 'glibc.cpu.plt_rewrite=1'},
    suite: 'heap',
  )
elif not is_sanitized
  test('heap-rewritten-plt', find_program('sh'),
    args: ['-c', 'echo "SKIPPED rewritten-plt: this linker can not mark a PLT"; exit 77'],
    suite: 'heap',
  )
endif
