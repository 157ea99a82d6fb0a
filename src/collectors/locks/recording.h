/* The locks' open recording, and the entries of its table. Each function here keeps errno. */
#pragma once
#include "collectors/caller_log.h"

/* An entry's values. Its first frame is the lock, unless that is CODE_OVERFLOW. */
enum {
    WAITED_NS,
    WAITS,
    BLAMED_NS,
    WAITED_NS_AS_READ, /* these two are the snapshot's */
    BLAMED_NS_AS_READ
};

#define NAMED_LOCK_BITS 10

struct locks_recording {
    struct caller_log log;
    uint64_t id;                 /* never used twice */
    _Atomic uint64_t generation; /* of the table; never used twice, and 0 while it is being replaced */
    _Atomic uint64_t resumed_ns;
    struct timeline_recording *timeline; /* may be NULL */
    _Atomic uint32_t source;             /* of the events that refer to the table */
    _Atomic uint64_t resumed_ticks;
    atomic_bool saw_bare_futex;
    atomic_uint named_count;
    _Atomic code_id named[1 << NAMED_LOCK_BITS]; /* the locks that this period tells apart, hashed */
};

/* Its target is the resumed recording. */
extern __attribute__((visibility("hidden"))) struct rcu_ptr locks_rcu;

/* What stands for a lock in entries. A program may have a lock in each object, so after many it is CODE_OTHER_LOCKS. */
code_id lock_name(struct locks_recording *recording, const void *lock);

/* For a new period. */
void lock_names_forget(struct locks_recording *recording);

/* For the program's call, and for a holder that is only a marker. */
struct stack_entry *lock_caller_entry(struct locks_recording *recording, code_id name);
struct stack_entry *lock_marker_entry(struct locks_recording *recording, code_id name, code_id marker);
