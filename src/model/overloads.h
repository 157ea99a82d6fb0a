/* Choosing among C++ overloads by a short form of their parameters, such as "put(vector, string)". */
#pragma once
#include "base/buffer.h"

/*
 * Each type in `wanted` may leave out const, &, its namespaces, and its last or all template arguments. A list that
 * isn't closed, or that ends in "...", leaves out the later parameters.
 */
bool overload_matches(const char *name, const char *wanted);

/* Appends the name in that form. False, with nothing appended, if it has no parameter list. */
bool append_short_signature(struct buffer *out, const char *name);

/* The parenthesis that opens the name's parameters, or NULL. */
const char *find_parameters(const char *name);
