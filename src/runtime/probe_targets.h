/* The functions that the option `probe` names. symbols/ finds them, and the probes collector patches them. */
#pragma once
#include <stddef.h>

#include "runtime/code.h"

enum target_kind {
    TARGET_FUNCTION,
    TARGET_PART, /* "parse.part.0": the rest of the function, for callers that have inlined its start */
    TARGET_COLD, /* "parse.cold": it is never called, and only searched for jumps */
};

struct probe_target {
    uint64_t address; /* in the module's ELF file */
    size_t size;
    size_t room; /* up to the next function */
    enum target_kind kind;
    bool needs_return_address; /* it must see the real one, so it is not timed */
    const char *refusal;       /* why it can't be probed, if its name or module says so */
    uint64_t family;           /* a hash of its name, which it shares with its clones and parts */
};

/* Those of one module, in order of family. */
struct probe_targets {
    struct probe_target *items;
    size_t count, capacity;
    bool has_known_parts; /* the module names every cold part */
};

struct probe_name {
    const char *text;
    bool has_matched;
    char *complaint; /* a sentence, if it matched nothing at the start */
};

struct probe_search {
    /* For a module that is loaded. The result lasts as long as the search. NULL if memory runs out. */
    const struct probe_targets *(*targets_in)(struct probe_search *search, uint32_t module);

    struct probe_name *names;
    size_t name_count;
    bool awaits_libraries; /* one that is loaded later may have targets */
};
