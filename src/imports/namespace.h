/*
 * The loader's namespace that holds our copies of libraries. The program sees neither their names nor their sonames,
 * and they see nothing of the program's but the C library.
 */
#pragma once
#include <link.h>

#include "prof.h"

/* Loads a library permanently, and gives its handle for dlsym. */
prof_status namespace_open(const char *soname, void **handle);

/* Counts a library as the profiler's memory. */
void namespace_adopt(const struct link_map *map);
