/* Every block and mapping that is in use, for faults_find_leaks. No lock is taken. */
#pragma once
#include <stddef.h>

enum block_kind {
    BLOCK_HEAP,
    BLOCK_PAGES,
    BLOCK_FILE, /* or anything else that holds no pointer */
};

/* `caller` is NULL for one that is never to be reported. */
void blocks_add(void *start, size_t size, enum block_kind kind, void *caller);
void blocks_remove(void *start);
