/* The loader's list of modules. */
#pragma once
#include <link.h>

/*
 * dl_iterate_phdr, but fork waits for it. glibc does not free that call's lock in a child, which would then hang in
 * its next dlopen, exception or session.
 */
int loader_for_each(int (*visit)(struct dl_phdr_info *image, size_t size, void *argument), void *argument);
