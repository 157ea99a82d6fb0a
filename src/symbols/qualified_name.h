/* A name for a function that has no mangled one in DWARF, built from the scopes that it is declared in. */
#pragma once
#include "base/buffer.h"
#include "symbols/unit_index.h"

/*
 * Appends the name with its namespaces and classes, but no parameters. gcc gives all lambdas of a function the same
 * name, so they go by their line and column: "main::{lambda@6:9}::operator()", "call<main()::<lambda()> >[lambda 6:9]".
 */
void append_qualified_name(struct unit_indexes *indexes, Dwarf_Die *die, struct buffer *out);
