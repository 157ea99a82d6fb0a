# Copies of the public headers in a folder of their own, so that a parent project can include nothing else.
foreach header : public_headers
  configure_file(input: header, output: '@PLAINNAME@', copy: true)
endforeach
public_include = include_directories('.')

# Written by hand, since meson's own module for this needs CMake to be installed.
cmake_folder = get_option('libdir') / 'cmake/prof'
include_from_here = get_option('includedir')
foreach step : cmake_folder.split('/')
  include_from_here = '..' / include_from_here
endforeach
cmake_values = {
  'VERSION': meson.project_version(),
  'MAJOR': meson.project_version().split('.')[0],
  'INCLUDE_FROM_HERE': include_from_here,
}
foreach name : ['profConfig.cmake', 'profConfigVersion.cmake']
  configure_file(input: name + '.in', output: name, configuration: cmake_values, install_dir: cmake_folder)
endforeach
