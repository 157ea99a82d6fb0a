#include "session/flag.h"

#include <sched.h>
#include <string.h>

#include "base/error.h"
#include "runtime/rcu.h"

/* A session gets its name within microseconds of taking the flag, and a refusal is better for having it. */
#define TRIES_FOR_A_NAME 200

static struct rcu_ptr flag;
static struct flag_holder unnamed = {(char[]){"Profiler is already running: another thread is starting a session"},
                                     false};

static enum flag_claim meet(const struct flag_holder *holder, bool may_displace)
{
    if (holder->yields && may_displace)
        return FLAG_YIELDS;
    /* A recursive function is refused on every call. */
    if (strcmp(prof_last_error(), holder->refusal) != 0)
        set_error("%s", holder->refusal);
    return FLAG_REFUSED;
}

enum flag_claim flag_claim(bool may_displace)
{
    for (int tries = 0;; tries++) {
        void *found = flag.target;
        if (!found && atomic_compare_exchange_strong(&flag.target, &found, &unnamed))
            return FLAG_TAKEN;
        struct rcu_read read = rcu_read_lock(&flag);
        bool settled = read.target && (read.target != &unnamed || tries >= TRIES_FOR_A_NAME);
        enum flag_claim claim = settled ? meet(read.target, may_displace) : FLAG_REFUSED;
        rcu_read_unlock(read);
        if (settled)
            return claim;
        sched_yield();
    }
}

void flag_give(struct flag_holder *holder)
{
    atomic_store_explicit(&flag.target, holder, memory_order_release);
}

void flag_displace(void)
{
    flag_give(&unnamed);
}

bool flag_is_taken(void)
{
    return flag.target != NULL;
}

struct flag_holder *flag_holder(void)
{
    struct flag_holder *holder = flag.target;
    return holder == &unnamed ? NULL : holder;
}

bool flag_wait_for_readers(void)
{
    return rcu_synchronize(&flag);
}

void flag_after_fork(void)
{
    rcu_after_fork(&flag);
}
