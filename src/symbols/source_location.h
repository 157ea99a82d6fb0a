/* What an address means in the source. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Deeper inlining loses the frames between the innermost ones and the function that holds the code. */
#define INLINE_DEPTH_MAX 128

struct source_function {
    const char *name; /* NULL if only a symbol can tell */
    const char *file; /* "" if unknown */
    uint32_t line;
    bool is_outlined; /* the code is the function's, but was compiled apart: see outlined.h */
};

struct source_frame {
    struct source_function function;
    uint32_t line;
};

struct source_location {
    struct source_frame frames[INLINE_DEPTH_MAX]; /* innermost first; all but the last are inlined */
    size_t count;
    bool continues_caller; /* the compiler split this code off the function that calls it */
    bool lacks_debug_info; /* which might name it better later */
};
