project('prof', 'c',
  version: '1.0.0',
  meson_version: '>= 0.61',
  default_options: ['c_std=gnu11', 'cpp_std=c++17', 'warning_level=2', 'buildtype=debugoptimized'],
)

cc = meson.get_compiler('c')
add_project_arguments('-D_GNU_SOURCE', '-DPROF_VERSION="@0@"'.format(meson.project_version()), language: ['c', 'cpp'])
strict_warnings = [
  '-Wconversion', '-Wformat=2', '-Wmissing-prototypes', '-Wshadow', '-Wstrict-prototypes', '-Wundef', '-Wvla',
  '-Wwrite-strings',
]
source_include = include_directories('.', 'src')

cc.has_header('uthash.h', required: true)
prof_dependencies = [dependency('threads'), dependency('zlib'), cc.find_library('m')]

# Each folder adds its files. Hot-path sources run in signal handlers and hooks, and a test limits what they call.
prof_sources = files('prof.c')
hot_path_sources = []
shared_only_sources = []
bundled_archives = [] # -l flags of archives that become part of both libraries
public_headers = files('prof.h', 'prof_test.h')
subdir('formats')
foreach folder : ['base', 'model', 'runtime', 'unwind', 'interpose', 'imports', 'process', 'collectors', 'symbols', 'options',
                  'exporters', 'session', 'app', 'testing']
  subdir('src' / folder)
endforeach

# Compiled once, for the libraries, the command and the tests. A parent project's hooks must not reach our own code.
library_arguments = strict_warnings + cc.get_supported_arguments('-fno-instrument-functions', '-fno-plt') + [
  '-fasynchronous-unwind-tables', '-fexceptions',
]
register_safe_objects = static_library('prof-register-safe', register_safe_sources,
  c_args: library_arguments + register_safe_arguments,
  gnu_symbol_visibility: 'hidden',
  include_directories: source_include,
  override_options: ['b_lto=false', 'b_coverage=false'],
  pic: true,
).extract_all_objects(recursive: false)
internal_library = static_library('prof-internal', prof_sources, hot_path_sources,
  objects: register_safe_objects,
  c_args: library_arguments,
  dependencies: prof_dependencies,
  gnu_symbol_visibility: 'hidden',
  include_directories: source_include,
  override_options: ['b_lto=false'],
  pic: true,
)
reader_library = static_library('prof-readers', reader_sources,
  c_args: strict_warnings,
  include_directories: source_include,
)
internal_dep = declare_dependency(
  link_with: [reader_library, internal_library],
  include_directories: source_include,
  dependencies: prof_dependencies,
)

private_math = static_library('prof-math', math_source,
  c_args: library_arguments + math_arguments,
  override_options: ['b_lto=false'],
  pic: true,
)

# It links only libc: see src/imports/.
# nodelete: handlers and interposers point into the library for good. now: a handler must never enter the lazy binder.
# symbolic: its own calls must not go to a static copy in the program.
version_script = meson.current_source_dir() / 'src/libprof.map'
prof_library = shared_library('prof', shared_only_sources,
  objects: internal_library.extract_all_objects(recursive: true),
  c_args: library_arguments,
  gnu_symbol_visibility: 'hidden',
  include_directories: source_include,
  link_args: ['-Wl,--version-script=' + version_script, '-Wl,-z,nodelete', '-Wl,-z,now', '-Wl,--exclude-libs,ALL',
              '-Wl,-Bsymbolic-functions', bundled_archives],
  link_whole: private_math,
  override_options: ['b_lto=false'],
  link_depends: version_script,
  version: meson.project_version(),
  install: true,
)

# The static library is one object whose inner names are local, so that none can clash with the program's. Stubs
# give it its public names: see src/app/entries.h.
sysroot = meson.get_external_property('sys_root', '')
sysroot_arguments = sysroot == '' ? [] : ['--sysroot=' + sysroot]
combined_object = custom_target(
  input: [internal_library, private_math],
  output: 'combined.o',
  command: [cc.cmd_array(), sysroot_arguments, '-r', '-nostdlib', '-o', '@OUTPUT@',
            '-Wl,--whole-archive', '@INPUT@', '-Wl,--no-whole-archive', bundled_archives],
)
sealed_object = custom_target(
  input: combined_object,
  output: 'prof.o',
  command: [find_program('objcopy'), '--wildcard', '--keep-global-symbol=prof_entry_table_',
            '--keep-global-symbol=prof_*_wanted_', '--keep-global-symbol=DW.ref.*', '@INPUT@', '@OUTPUT@'],
)
prof_archive = static_library('prof', sealed_object, static_only_sources,
  include_directories: source_include,
  override_options: ['b_lto=false'],
  install: true,
)

# Without this flag, gcc leaves the index of the unwind data out of a program built with -static.
static_link_arguments = ['-Wl,--eh-frame-hdr']
subdir('src/public')
prof_dep = declare_dependency(link_with: prof_library, include_directories: public_include)
prof_static_dep = declare_dependency(
  link_with: prof_archive,
  link_args: static_link_arguments,
  include_directories: public_include,
  dependencies: prof_dependencies,
)
meson.override_dependency('prof', get_option('default_library') == 'static' ? prof_static_dep : prof_dep)

install_headers(public_headers)
import('pkgconfig').generate(prof_library,
  description: 'An in-process profiler for C and C++',
  requires_private: ['libdw', 'libelf', 'liblzma', 'zlib'],
  libraries_private: ['-pthread', '-lm', static_link_arguments],
)

# For our own programs, which link as a user's do but may include any header.
shared_dep = declare_dependency(dependencies: prof_dep, include_directories: source_include)
static_dep = declare_dependency(dependencies: prof_static_dep, include_directories: source_include)

# Loaded by this name, the library starts by itself.
preload_name = 'libprof-preload.so'
preload_library = custom_target(
  input: prof_library,
  output: preload_name,
  command: ['ln', '-sf', '@PLAINNAME@', '@OUTPUT@'],
  build_by_default: true,
)
install_symlink(preload_name, install_dir: get_option('libdir'), pointing_to: 'libprof.so.' + meson.project_version())

subdir('cli')

check_dep = dependency('check', required: get_option('tests').disable_auto_if(meson.is_subproject()))
if check_dep.found()
  subdir('tests')
  subdir('examples/budgets')
endif
if get_option('bench')
  subdir('bench')
endif
