test('unwind-data', executable('unwind-data', 'unwind_data.c', '../fuzz/unwind_data.c',
  dependencies: [support_dep, internal_dep],
), suite: 'unwind', timeout: 120)

plugins = []
foreach build_id : ['sha1', 'none']
  foreach frame_size : ['32', '96']
    plugins += shared_module('plugin-@0@-@1@'.format(frame_size, build_id), 'walks/plugin.c',
      name_prefix: '',
      c_args: ['-O2', '-DFRAME_SIZE=' + frame_size],
      link_args: '-Wl,--build-id=' + build_id,
    )
  endforeach
endforeach

no_unwind_data = ['-fno-asynchronous-unwind-tables', '-fno-unwind-tables', '-fno-exceptions']
bare_shapes = []
foreach name, flags : {'O0': ['-O0'], 'with_fp': ['-O2', '-fno-omit-frame-pointer'], 'without_fp': ['-O2']}
  bare_shapes += static_library('bare-' + name, 'walks/shapes.c',
    c_args: flags + no_unwind_data + ['-fno-sanitize=all', '-Dcall_through_every_shape=bare_' + name],
    dependencies: support_dep.partial_dependency(compile_args: true, includes: true),
  )
endforeach

# The same walks, in programs built in the ways that users build theirs. Only some files care how they are compiled.
walks_common = static_library('walks-common', 'walks/main.c', 'walks/own_stack.c', 'walks/broken.c',
  'walks/snapshots.c', 'walks/inferred.c', 'walks/assembly.c',
  link_whole: bare_shapes,
  c_args: '-DIS_LIBRARY_OPTIMIZED=@0@'.format(get_option('optimization') in ['0', 'g', 'plain'] ? 0 : 1),
  dependencies: support_dep.partial_dependency(compile_args: true, includes: true),
)
walks_libraries = static_library('walks-libraries', 'walks/libraries.c', include_directories: source_include)

is_x86 = host_machine.cpu_family() == 'x86_64'
hardening = ['-O2', '-fno-omit-frame-pointer', '-fstack-protector-all']
hardening += is_x86 ? ['-fstack-clash-protection', '-fcf-protection'] : ['-mbranch-protection=standard']
walks_builds = {
  'O0': {'compile': ['-O0']},
  'O2': {'compile': ['-O2', '-fomit-frame-pointer']},
  'hardened': {'compile': hardening, 'link': is_x86 ? ['-Wl,-z,ibtplt'] : []},
  'gold': {'compile': ['-O1', '-fno-omit-frame-pointer'], 'link': ['-fuse-ld=gold']},
  'lld': {'compile': ['-Os'], 'link': ['-fuse-ld=lld']},
  'static': {'compile': ['-O0', '-DIS_STATIC'], 'link': ['-static', '-Wl,--eh-frame-hdr']},
  'clang-O0': {'compile': ['-O0']},
  'clang-O2': {'compile': ['-O2', '-fomit-frame-pointer']},
  'clang-hardened': {'compile': hardening},
}

walks_clang = find_program('clang', native: true, required: false)
is_sanitized = get_option('b_sanitize') != 'none'
foreach name, build : walks_builds
  link_arguments = build.get('link', [])
  is_static = name == 'static'
  by_clang = name.startswith('clang')
  if (is_sanitized and (is_static or by_clang)) or (by_clang and not walks_clang.found()) \
      or not cc.has_multi_link_arguments(link_arguments)
    message('The unwinder is not tested in a program built as: ' + name)
    continue
  endif

  sources = ['walks/shapes.c', 'walks/blocked.c', 'walks/stepping.c']
  if by_clang
    sources = generator(walks_clang,
      arguments: build['compile'] + [
        '--target=@0@-linux-gnu'.format(host_machine.cpu_family()), '-D_GNU_SOURCE', '-I@SOURCE_DIR@', '-I@SOURCE_DIR@/src',
        '-fPIE',
        '-idirafter', check_dep.get_variable('includedir'), '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@',
      ],
      depfile: '@BASENAME@.d',
      output: '@BASENAME@.o',
    ).process(sources)
  endif

  # The archive goes by its path, since meson would add the shared libraries that other parts of it need.
  test('walks-' + name, executable('walks-' + name, sources, is_static ? '../support/support.c' : [],
    c_args: build['compile'],
    link_args: link_arguments + ['-Wl,-z,lazy', internal_library.full_path()],
    link_depends: internal_library,
    link_whole: is_static ? walks_common : [walks_common, walks_libraries],
    include_directories: source_include,
    dependencies: is_static ? dependency('check', static: true) : support_dep,
  ), depends: plugins, suite: name == 'O2' ? 'unwind' : ['unwind', 'variants'], timeout: 120)
endforeach

bare_plugins = {}
foreach name, flags : {
  'debug-frame': [['-g'], []],
  'debug-frame-compressed': [['-g'], ['-Wl,--compress-debug-sections=zlib']],
  'frame-pointer': [['-g0', '-fno-omit-frame-pointer'], []],
}
  bare_plugins += {name: shared_module(name, 'walks/plugin.c',
    name_prefix: '',
    c_args: ['-O2', '-DFRAME_SIZE=32', '-fno-stack-protector'] + no_unwind_data + flags[0],
    link_args: flags[1],
    override_options: ['b_sanitize=none'],
  )}
endforeach
separate_debug_frame = custom_target(
  input: bare_plugins['debug-frame'],
  output: ['debug-frame-separate.so', 'debug-frame-separate.debug'],
  command: [
    'sh', '-c', '"$0" --only-keep-debug "$1" "$3" && "$0" --strip-debug --add-gnu-debuglink="$3" "$1" "$2"',
    find_program('objcopy'), '@INPUT@', '@OUTPUT@',
  ],
  build_by_default: true,
)

test('unwind-profiles',
  executable('unwind-profiles', 'profiles.c', '../fuzz/perf_map.c',
    c_args: '-DFIXTURE_FOLDER="@0@"'.format(meson.current_build_dir()),
    link_args: '-shared-libgcc',
    dependencies: [support_dep, internal_dep],
  ),
  depends: [separate_debug_frame, bare_plugins['debug-frame-compressed'], bare_plugins['frame-pointer']],
  suite: 'unwind',
  timeout: 120,
)
