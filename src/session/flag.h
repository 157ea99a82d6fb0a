/* The running flag. Taking it, reading it and being refused need no lock, so nobody waits while a session writes. */
#pragma once
#include "prof.h"

struct flag_holder {
    char *refusal; /* the error for whoever is refused */
    bool yields;   /* it steps aside for another session */
};

enum flag_claim {
    FLAG_TAKEN,   /* flag_give must follow */
    FLAG_YIELDS,  /* its holder would step aside */
    FLAG_REFUSED, /* with the last error set */
};

enum flag_claim flag_claim(bool may_displace);

/* Names the holder of a flag that the caller has. NULL frees the flag. */
void flag_give(struct flag_holder *holder);

/* Takes the flag from its holder. flag_give must follow. */
void flag_displace(void);

bool flag_is_taken(void);

/* NULL while it is free, or taken but not yet given. */
struct flag_holder *flag_holder(void);

/* Whether former holders may now be freed. */
bool flag_wait_for_readers(void);

void flag_after_fork(void);
