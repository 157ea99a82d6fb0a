# meson setup build && meson test -C build --benchmark --verbose
project('sort', 'c', default_options: ['buildtype=debugoptimized'])

benchmark('sort', executable('sort', 'sort.c', dependencies: dependency('prof')), args: ['--json', 'sort.json'])
