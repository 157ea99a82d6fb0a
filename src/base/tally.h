/* Counts by hashed key, in fixed memory. It takes no lock, so a fork can't leave it broken. Start from {0}. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define TALLY_SLOTS 1024

struct tally {
    struct {
        _Atomic uint64_t key;
        _Atomic uint64_t count;
    } slots[TALLY_SLOTS];
    _Atomic uint64_t others;
};

/* Counts one more, and returns the count. Keys that find no room share one count. */
uint64_t tally_add(struct tally *tally, uint64_t key);

/* Whether the key has a count of its own, rather than the shared one. */
bool tally_has(const struct tally *tally, uint64_t key);
