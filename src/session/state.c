#include "session/state.h"

#include <pthread.h>
#include <sched.h>
#include <string.h>

#include "process/background.h"
#include "runtime/clock.h"
#include "runtime/rcu.h"
#include "session/registry.h"

/* A session is assigned within microseconds of the claim, and a refusal is better for naming it. */
#define TRIES_WHILE_STARTING 200

static struct rcu_ptr flag; /* NULL, STARTING or a session */
#define STARTING ((void *)&flag)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static HOT_TLS bool has_lock;

static struct {
    struct session *session;
    bool was_resumed;
    uint64_t since_ns;
} suspended;

static _Atomic(const struct session_owner *) waiting_owner;

/* ---- The lock ---- */

bool state_is_reentered(void)
{
    return has_lock || background_is_relay();
}

static prof_status refuse_reentry(void)
{
    return fail(PROF_ERR_RUNNING, "Profiler is already running on this thread: it can't be controlled from its logger, "
                                  "from a function that it calls, or from a signal handler");
}

prof_status state_lock(void)
{
    if (state_is_reentered())
        return refuse_reentry();
    has_lock = true;
    pthread_mutex_lock(&lock);
    return PROF_OK;
}

bool state_lock_within(uint64_t limit_ns)
{
    struct timespec deadline = timespec_of(clock_ns(CLOCK_REALTIME) + limit_ns);
    if (state_is_reentered() || pthread_mutex_timedlock(&lock, &deadline) != 0)
        return false;
    return has_lock = true;
}

void state_unlock(void)
{
    pthread_mutex_unlock(&lock);
    has_lock = false;
}

void state_unlock_and_notify(void)
{
    state_unlock();
    const struct session_owner *owner = waiting_owner;
    if (owner && state_is_free())
        owner->flag_freed();
}

/* ---- Who has the flag ---- */

bool state_is_free(void)
{
    return flag.target == NULL;
}

struct session *state_running(void)
{
    void *holder = flag.target;
    return holder == STARTING ? NULL : holder;
}

struct session *state_suspended(void)
{
    if (suspended.session) {
        uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
        suspended.session->suspended_ns += now_ns - suspended.since_ns;
        suspended.since_ns = now_ns;
    }
    return suspended.session;
}

void state_assign(struct session *session)
{
    atomic_store_explicit(&flag.target, session, memory_order_release);
}

bool state_wait_for_readers(void)
{
    return rcu_synchronize(&flag);
}

/* ---- Taking it ---- */

enum claim {
    CLAIM_TAKEN,
    CLAIM_MAY_PREEMPT,
    CLAIM_REFUSED, /* with the last error set */
};

static enum claim meet_holder(const struct session *holder, const struct session_owner *claimant)
{
    if (holder && holder->owner->yields && claimant->preempts)
        return CLAIM_MAY_PREEMPT;
    const char *refusal =
        holder ? holder->refusal : "Profiler is already running: another thread is starting a session";
    /* A recursive function is refused on every call. */
    if (strcmp(prof_last_error(), refusal) != 0)
        set_error("%s", refusal);
    return CLAIM_REFUSED;
}

static enum claim claim_flag(const struct session_owner *claimant)
{
    for (int tries = 0;; tries++) {
        void *found = flag.target;
        if (!found && atomic_compare_exchange_strong(&flag.target, &found, STARTING))
            return CLAIM_TAKEN;
        struct rcu_read read = rcu_read_lock(&flag);
        const struct session *holder = read.target == STARTING ? NULL : read.target;
        bool is_settled = holder || (read.target && tries >= TRIES_WHILE_STARTING);
        enum claim claim = is_settled ? meet_holder(holder, claimant) : CLAIM_REFUSED;
        rcu_read_unlock(read);
        if (is_settled)
            return claim;
        sched_yield();
    }
}

static void suspend(struct session *session)
{
    flag.target = STARTING;
    suspended.session = session;
    suspended.was_resumed = session->recorder.is_resumed;
    recorder_pause(&session->recorder);
    suspended.since_ns = clock_ns(CLOCK_MONOTONIC);
    session->suspensions++;
}

prof_status state_claim(const struct session_owner *owner)
{
    if (state_is_reentered())
        return refuse_reentry();
    if (owner->flag_freed)
        waiting_owner = owner;
    for (;;) {
        enum claim claim = claim_flag(owner);
        if (claim == CLAIM_REFUSED)
            return PROF_ERR_RUNNING;
        state_lock();
        if (claim == CLAIM_TAKEN)
            return PROF_OK;
        struct session *holder = state_running();
        if (holder && holder->owner->yields) {
            suspend(holder);
            return PROF_OK;
        }
        state_unlock();
    }
}

/* ---- Letting go ---- */

void state_release(struct session *session)
{
    struct session *next = suspended.session;
    state_assign(next);
    if (session && !session->repeats)
        registry_drop(session);
    if (state_suspended() && suspended.was_resumed)
        recorder_resume(&next->recorder, false);
    suspended.session = NULL;
}

prof_status state_end_pass(struct session *session, enum pass_ending ending, prof_profile **result)
{
    prof_status status = session_end_pass(session, ending, result);
    state_release(session);
    return status;
}

bool state_after_fork(void)
{
    bool was_locked = pthread_mutex_trylock(&lock) != 0;
    if (was_locked)
        pthread_mutex_init(&lock, NULL);
    else
        pthread_mutex_unlock(&lock);
    rcu_after_fork(&flag);
    suspended.session = NULL;
    return was_locked;
}
