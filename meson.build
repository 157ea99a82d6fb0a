project('prof', 'c',
  version: '1.0.0',
  meson_version: '>= 0.61',
  default_options: ['c_std=gnu11', 'cpp_std=c++17', 'warning_level=2', 'buildtype=debugoptimized', 'b_lundef=false'],
)

cc = meson.get_compiler('c')
add_project_arguments('-D_GNU_SOURCE', '-DPROF_VERSION="@0@"'.format(meson.project_version()), language: ['c', 'cpp'])
strict_warnings = [
  '-Wconversion', '-Wformat=2', '-Wmissing-prototypes', '-Wshadow', '-Wstrict-prototypes', '-Wundef', '-Wvla',
  '-Wwrite-strings',
]
root_include = include_directories('.')

cc.has_header('uthash.h', required: true)
prof_dependencies = [dependency('threads'), dependency('zlib'), cc.find_library('m')]

# Each folder adds its files. Hot-path sources run in signal handlers and hooks, and a test limits what they call.
prof_sources = []
hot_path_sources = []
public_headers = files('prof.h', 'prof_test.h')
foreach folder : ['base', 'model', 'formats', 'runtime', 'collectors', 'symbols', 'options', 'exporters', 'session',
                  'app', 'testing']
  subdir(folder)
endforeach

# Compiled once, for the libraries, the command and the tests. A parent project's hooks must not reach our own code.
library_arguments = strict_warnings + cc.get_supported_arguments('-fno-instrument-functions', '-fno-plt') + [
  '-fasynchronous-unwind-tables', '-fexceptions',
]
internal_library = static_library('prof-internal', prof_sources, hot_path_sources,
  c_args: library_arguments,
  dependencies: prof_dependencies,
  gnu_symbol_visibility: 'hidden',
  pic: true,
)
internal_dep = declare_dependency(
  link_with: internal_library,
  include_directories: root_include,
  dependencies: prof_dependencies,
)

# nodelete: handlers and patches point into the library for good. now: a handler must never enter the lazy binder.
version_script = meson.current_source_dir() / 'libprof.map'
prof_library = shared_library('prof',
  link_whole: internal_library,
  dependencies: prof_dependencies,
  link_args: ['-Wl,--version-script=' + version_script, '-Wl,-z,nodelete', '-Wl,-z,now'],
  link_depends: version_script,
  version: meson.project_version(),
  install: true,
)
prof_dep = declare_dependency(link_with: prof_library, include_directories: root_include)
meson.override_dependency('prof', prof_dep)

install_headers(public_headers)
import('pkgconfig').generate(prof_library, description: 'An in-process profiler for C and C++')

subdir('app/preload')
subdir('cli')

check_dep = dependency('check', required: get_option('tests').disable_auto_if(meson.is_subproject()))
if check_dep.found()
  subdir('tests')
endif
if get_option('bench')
  subdir('bench')
endif
