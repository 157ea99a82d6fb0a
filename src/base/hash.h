/* uthash, set up never to exit. Include this in its place. */
#pragma once

#define HASH_NONFATAL_OOM 1
#include <uthash.h>

/* After a HASH_ADD: whether the item went in. If not, memory ran out and the caller still owns it. */
#define HASH_WAS_ADDED(item) ((item)->hh.tbl != NULL)
