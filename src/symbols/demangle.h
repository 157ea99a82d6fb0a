/* The names of C++ and Rust functions, from their symbols. */
#pragma once
#include "base/buffer.h"

/* What Rust's older mangling calls every closure of a function. */
#define RUST_CLOSURE "{{closure}}"

bool is_mangled(const char *symbol);

/* Appends what the first `length` bytes of the symbol stand for. False, with nothing appended, if that is unknown. */
bool demangle(struct buffer *out, const char *symbol, size_t length, bool with_parameters);
