/* The state of one table of interposers while it is installed, and the two steps of that: see interpose.c. */
#pragma once
#include "interpose/interpose.h"
#include "runtime/clock.h"

#define NAP_NS (100 * NS_PER_US)

struct installation {
    const struct interposer *interposers;
    size_t count;
    uint64_t defined;   /* a bit for each interposer */
    uint64_t real_bits; /* a Bloom filter of the real functions' addresses, which rules out most words at once */
    bool met_unrelocated;
    const char *unloadable_self; /* the path of the library that holds this code, if dlclose could unmap it */
    const char *own_definition;  /* a name that the executable defines */
    int error;
};

static inline void nap(void)
{
    nap_ns(NAP_NS);
}

/* Points each name's first definition at its replacement. Sets `defined`, and `error` on failure. */
void redefine_everywhere(struct installation *job);

/* Swaps the GOT entries and pointers that were bound before that. Sets `error` on failure. */
void swap_everywhere(struct installation *job);
