executable('unpack', 'unpack.c', dependencies: dependency('libdw'), include_directories: source_include)
executable('ceph', 'ceph.c', dependencies: cc.find_library('rados'), include_directories: source_include)
