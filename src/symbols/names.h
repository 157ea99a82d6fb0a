/* Names and paths as reports show them, and a pool that keeps one copy of each. */
#pragma once
#include "symbols/demangle.h"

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

/* The symbol of the function in the source: without a version, and without suffixes such as ".cold" and ".resume". */
struct symbol_stem {
    const char *text; /* points into the symbol */
    size_t length;
};
struct symbol_stem symbol_stem(const char *symbol);

/* Without a version, or the number that gcc gives a function's static, as in "lock.0". clang's are "function.lock". */
size_t variable_stem_length(const char *symbol);

/* Whether it is the body of a coroutine or an OpenMP region, which the compiler made a function of its own. */
bool symbol_is_outlined(const char *symbol);

/* Appends the symbol's stem, demangled if it can be. */
void append_function_name(struct buffer *out, const char *symbol, bool with_parameters);
