/*
 * Stacks jump from one DWARF unit to another, so naming them in order would need all their units in memory at once.
 * This looks up a batch of code unit by unit beforehand, and the answers wait in each binary's cache. Start from {0}.
 */
#pragma once
#include "base/buffer.h"
#include "runtime/code.h"

#define PREFETCH_RECENT_BITS 11

struct prefetch {
    struct binary **binaries; /* as in struct frame_table */
    struct buffer codes;
    code_id recent[1 << PREFETCH_RECENT_BITS]; /* keeps most repeats out */
};

void prefetch_add(struct prefetch *prefetch, const code_id *codes, size_t count);

/* Empties the batch, which frees it. */
void prefetch_run(struct prefetch *prefetch);
