/* Linkers and compilers fold identical functions into one. Nothing then tells which of them ran, so a note says so. */
#pragma once
#include "model/profile.h"
#include "symbols/binary.h"

/* If the code at `address` is several functions', adds `function`, which stands for them all, to a list. */
void identical_code_add(struct buffer *list, prof_profile *profile, uint32_t function, struct binary *binary,
                        uint64_t address);

/* Notes the most expensive in the list. False if memory runs out. */
bool note_identical_code(prof_profile *profile, const struct buffer *list);
