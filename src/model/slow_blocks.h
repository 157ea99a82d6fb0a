/* Why each slow block was slow: the code that took more time in it than in a usual block of its kind. */
#pragma once
#include "model/timeline.h"

/* A run_state, or this. */
#define WAITING_FOR_LOCK STATE_COUNT

struct slow_cause {
    uint64_t extra_ns, usual_ns;
    unsigned state;
    uint32_t node;   /* a stack that ends in the function; only its functions matter, and not its lines */
    uint32_t depth;  /* how many of its frames lie inside the block */
    uint32_t holder; /* for a lock, the node that held it for longest; or 0 */
};

#define MOST_CAUSES 5
#define MOST_EXPLAINED 500

struct slow_block {
    const struct timeline_event *event;
    uint64_t median_ns;                    /* of all blocks of its kind; 0 if unknown */
    uint64_t recorded_ns;                  /* how much of it the timeline accounts for */
    size_t usual_count;                    /* the blocks that it was compared with */
    struct slow_cause causes[MOST_CAUSES]; /* largest first */
    size_t cause_count;
    size_t group; /* the longest block of the same kind whose causes are mostly the same */
};

/* The longest MOST_EXPLAINED, longest first. The caller frees `*blocks`, on failure too. */
prof_status slow_blocks_explain(const prof_profile *profile, struct slow_block **blocks, size_t *count);
