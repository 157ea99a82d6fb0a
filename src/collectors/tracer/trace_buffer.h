/* The session's side of a ledger. None of this is for hooks. */
#pragma once
#include "collectors/tracer/timing.h"

/* NULL if memory runs out. */
struct ledger *ledger_create(const struct collector_settings *settings);

/* Accepts NULL. No hook may be using it. */
void ledger_destroy(struct ledger *ledger);

/* Reads every thread's CPU clock, so that its time before its first hook can be known. */
void ledger_take_census(struct ledger *ledger);

/* The end of the time that is to be accounted for. */
struct cut {
    uint64_t ticks;
    const struct ledger *successor; /* that began then, and has read the threads' CPU clocks; or NULL */
    bool census_is_exact;           /* the ledger's own census was taken as its pass began */
};

/*
 * Shows the time that no hook has accounted for yet: each thread's since its last hook, and with an exact census, that
 * of the threads which have run none.
 */
typedef void (*open_segment_visitor)(struct trace_node *node, struct segment segment, void *argument);
void ledger_each_open_segment(struct ledger *ledger, struct cut cut, open_segment_visitor visit, void *argument);

/* Tells a new ledger where the threads of the old one are, in case they stay there without a hook. */
void ledger_carry_over(struct ledger *ledger, const struct ledger *old);
