#include "session/turn.h"

#include "runtime/clock.h"
#include "session/control.h"
#include "session/lock.h"
#include "session/registry.h"

static struct {
    struct session *session;
    bool was_resumed;
    uint64_t since_ns;
} aside;

static _Atomic(void (*)(void)) release_listener;

struct session *turn_running(void)
{
    return (struct session *)flag_holder();
}

static void step_aside(struct session *session)
{
    flag_displace();
    aside.session = session;
    aside.was_resumed = session->recorder.is_resumed;
    recorder_pause(&session->recorder);
    aside.since_ns = clock_ns(CLOCK_MONOTONIC);
    session->gap_count++;
}

static void add_up_gap(struct session *session)
{
    uint64_t now = clock_ns(CLOCK_MONOTONIC);
    session->gap_ns += now - aside.since_ns;
    aside.since_ns = now;
}

struct session *turn_aside(void)
{
    if (aside.session)
        add_up_gap(aside.session);
    return aside.session;
}

prof_status turn_claim(enum session_owner owner)
{
    prof_status status = lock_check_not_mine();
    if (status != PROF_OK)
        return status;
    for (;;) {
        enum flag_claim claim = flag_claim(owner == OWNER_SCOPE || owner == OWNER_CALLER);
        if (claim == FLAG_REFUSED)
            return PROF_ERR_RUNNING;
        lock_take();
        if (claim == FLAG_TAKEN)
            return PROF_OK;
        struct session *holder = turn_running();
        if (holder && holder->holder.yields) {
            step_aside(holder);
            return PROF_OK;
        }
        lock_drop();
    }
}

void turn_release(struct session *session)
{
    struct session *next = aside.session;
    aside.session = NULL;
    flag_give(next ? &next->holder : NULL);
    if (session && !session->repeats)
        registry_drop(session);
    if (!next)
        return;
    add_up_gap(next);
    if (aside.was_resumed)
        recorder_resume(&next->recorder, false);
}

prof_status turn_end(struct session *session, enum pass_ending ending, prof_profile **result)
{
    prof_status status = session_end_pass(session, ending, result);
    turn_release(session);
    return status;
}

void turn_unlock(void)
{
    lock_drop();
    void (*listener)(void) = release_listener;
    if (listener && !flag_is_taken())
        listener();
}

void control_on_release(void (*listener)(void))
{
    release_listener = listener;
}

void turn_after_fork(void)
{
    aside.session = NULL;
}
