executable('pauses', 'pauses.c', include_directories: source_include)
