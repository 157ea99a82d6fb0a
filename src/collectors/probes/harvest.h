/* Moves what the threads have counted into a recording's totals. One recording takes the harvest at a time. */
#pragma once
#include "base/hash.h"
#include "collectors/probes/calls.h"

struct call_total {
    struct call_key {
        const struct site *site;
        code_id caller;
        uint32_t thread, labels;
    } key;
    uint64_t calls;
    UT_hash_handle hh;
};

struct duration_total {
    const struct site *site;
    struct histogram ticks;
    UT_hash_handle hh;
};

/* Start from {0}. */
struct call_totals {
    struct call_total *calls;
    struct duration_total *durations;
    bool failed; /* memory ran out */
};

/* Before any probe goes in. */
void harvest_prepare(void);

/* Drops what has been counted so far. From now on the calls of `thread` go to `totals`, whenever a thread ends too. */
void harvest_begin(struct call_totals *totals, uintptr_t thread);

/* A slow call's number is its place among the calls of its function, in its thread, since this. */
void harvest_restart_numbering(void);

/* Brings the totals up to date, and leaves them alone from then on. `next` takes their place, and may be NULL. */
void harvest_switch(struct call_totals *next);

/* After harvest_switch(NULL): whether every call that got a return stub since harvest_begin has come back through it.
 */
bool harvest_saw_every_return(void);

/* Adds `totals` to those that take the harvest now, and empties it. */
void harvest_take_back(struct call_totals *totals);

/* After libraries have come or gone, when a return address may have come to mean other code. */
void harvest_renew_callers(void);

void harvest_after_fork(void);

/* For a site's calls that found no room for an edge. */
void totals_add_overflow(struct call_totals *totals, const struct site *site, uint64_t calls);

void totals_free(struct call_totals *totals);
