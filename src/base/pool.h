/* One lasting copy of each distinct string or block of bytes. An empty pool is NULL. */
#pragma once
#include <stdbool.h>
#include <stddef.h>

struct pool;

/* The copy is aligned for pointers and followed by a zero byte. NULL if memory runs out. */
const void *pool_bytes(struct pool **pool, const void *bytes, size_t size);

/* The same for text. Bad UTF-8 becomes U+FFFD, and a control character or line separator becomes a space. */
const char *pool_text(struct pool **pool, const char *text, size_t length);

bool is_utf8(const char *text, size_t length);

void pool_free(struct pool **pool);
