/* The loader's list of modules. */
#pragma once
#include <link.h>
#include <stdbool.h>

/*
 * dl_iterate_phdr, but fork waits for it. glibc does not free that call's lock in a child, which would then hang in
 * its next dlopen, exception or session. While the loader is stuck, nothing is visited.
 */
int loader_for_each(int (*visit)(struct dl_phdr_info *info, size_t size, void *argument), void *argument);

/* What dl_iterate_phdr would say of a library, in any namespace. False if its headers are not where they usually are.
 */
bool loader_describe(const struct link_map *map, struct dl_phdr_info *info);

/* Whether this process was forked while a thread of the program held that lock, so that nobody will ever free it. */
bool loader_is_stuck(void);

/* Whether this thread is inside dlopen or dlclose, so that no other can load a library. Signal-safe. */
bool loader_is_held_by_caller(void);
