/* Names and paths as reports show them, and a pool that keeps one copy of each. */
#pragma once
#include "base/buffer.h"

/* Start from {0}. When memory runs out, the pool's functions return "" and `failed` is set for good. */
struct name_pool {
    struct pool *names;
    struct buffer draft;
    bool failed;
};

const char *name_pool_printf(struct name_pool *pool, const char *format, ...) PRINTF_LIKE(2);

/* The function that a symbol is the whole or a part of, demangled. */
const char *name_pool_function_name(struct name_pool *pool, const char *symbol);

/* `path`, from `folder` if it is relative and there is one, without "." and ".." steps. */
const char *name_pool_path(struct name_pool *pool, const char *folder, const char *path);

void name_pool_free(struct name_pool *pool);

/* The length of a symbol's name without its version, and without suffixes such as ".cold" and ".isra.0". */
size_t symbol_stem_length(const char *symbol);

bool is_mangled(const char *symbol);

/* Appends the symbol's stem, demangled if it can be. */
void append_function_name(struct buffer *out, const char *symbol, bool with_parameters);
