/* Code that a program has mapped a second time from a loaded module's file, as V8 does with its built-in functions. */
#pragma once
#include "base/buffer.h"
#include "runtime/code.h"

/* Start from {0}. The process's mappings are read when they are first needed. */
struct remapped_code {
    struct buffer mappings;
    bool was_read;
};

/* The same place in the module, if `code` is in such a copy. Otherwise `code`. */
code_id remapped_code_original(struct remapped_code *remapped, code_id code);
