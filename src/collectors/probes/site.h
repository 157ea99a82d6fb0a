/*
 * The place in a function where its probe goes. A probe replaces one instruction by a jump to a stub, in one store. So
 * no thread can be caught inside it, wherever it runs, sleeps or was interrupted, and no jump can land there.
 *
 * Sites and their stubs are permanent, since a thread may be in a stub at any time, and they serve every later session.
 */
#pragma once
#include <link.h>

#include "runtime/probe_targets.h"
#include "runtime/segmented_array.h"
#include "runtime/trampolines.h"

#define LONGEST_JUMP 8

/* What a stub passes on: the site's number, above how many words the function has pushed by then. */
typedef uint32_t site_word;
#define SITE_NUMBER_SHIFT 8

struct site {
    site_word word;
    code_id entry;
    uintptr_t function, address;
    size_t size;
    uint8_t without_probe[LONGEST_JUMP], with_probe[LONGEST_JUMP];
    struct trampoline stub;
    struct site *next_in_bucket;

    /* Set before its probe goes in. */
    atomic_bool is_counted;           /* the recording that is resumed asked for it */
    atomic_bool needs_return_address; /* it is not timed, and a stub that a tail call has left there is taken away */
    atomic_bool tells_of_libraries;   /* see probe_control.on_library */
    atomic_bool has_whole;            /* it is a part, and the function that it was split off has a probe too */
    uint64_t family;

    bool is_kept; /* its probe is not taken out, since return stubs may be on a stack */

    _Atomic uint64_t calls_without_edge;
};

extern struct segmented_array sites __attribute__((visibility("hidden"))); /* by number */

static inline struct site *site_of(site_word word)
{
    return segmented_array_peek(&sites, word >> SITE_NUMBER_SHIFT);
}

/* A function in memory. */
struct function_code {
    const struct dl_phdr_info *module;
    const struct probe_targets *targets;
    const struct probe_target *target;
    const struct probe_target *family, *family_end; /* which has its cold parts */
    bool is_timed;                                  /* a stub suits either use, but is made for the first */
};

/* Call these inside loader_for_each. Each returns why it failed, as the end of a sentence, or else NULL. */

const char *site_prepare(const struct function_code *code, code_id entry, struct site **site);

struct module_edit;
const char *site_switch(struct module_edit *edit, const struct site *site, bool on);

/* Of the function that starts there, or NULL. Any thread may ask. */
const struct site *site_at(uintptr_t function, code_id entry);

/* Whether the bytes are in one readable segment of the module, which has `flags` too. */
bool module_holds(const struct dl_phdr_info *module, uintptr_t address, size_t size, unsigned flags);
