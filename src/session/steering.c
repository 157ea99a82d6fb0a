/* The part of control.h that acts on a session that has started. */
#include "session/control.h"

#include "session/lock.h"
#include "session/turn.h"

static prof_status refuse_idle(const char *verb)
{
    return fail(PROF_ERR_NOT_RUNNING, "Profiler is not running: there is no session to %s", verb);
}

static prof_status steer(prof_status (*action)(struct session *session), const char *verb)
{
    if (!flag_is_taken())
        return refuse_idle(verb);
    prof_status status = lock_take();
    if (status != PROF_OK)
        return status;
    status = turn_running() ? action(turn_running()) : refuse_idle(verb);
    turn_unlock();
    return status;
}

/* A scope's frame may be gone, after a longjmp, and its outputs with it. */
static prof_status stop(struct session *session)
{
    return turn_end(session, END_WRITING, session->owner == OWNER_CALLER ? session->result : NULL);
}

static prof_status discard(struct session *session)
{
    return turn_end(session, END_DISCARDING, NULL);
}

static prof_status pause_session(struct session *session)
{
    recorder_pause(&session->recorder);
    return PROF_OK;
}

static prof_status resume(struct session *session)
{
    recorder_resume(&session->recorder, false);
    return PROF_OK;
}

prof_status control_stop(void)
{
    return steer(stop, "stop");
}

prof_status control_discard(void)
{
    return steer(discard, "discard");
}

prof_status control_pause(void)
{
    return steer(pause_session, "pause");
}

prof_status control_resume(void)
{
    return steer(resume, "resume");
}

prof_status control_flush(void)
{
    return steer(session_flush, "flush");
}

bool control_is_running(void)
{
    return flag_is_taken();
}

prof_status control_flush_fixture(uint64_t token)
{
    prof_status status = lock_take();
    if (status != PROF_OK)
        return status;
    struct session *aside = turn_aside(), *session = aside ? aside : turn_running();
    status = session && session->token == token ? session_flush(session) : refuse_idle("flush");
    lock_drop();
    return status;
}

bool control_is_running_with(uint64_t token)
{
    if (lock_take() != PROF_OK)
        return true;
    bool runs = turn_running() && turn_running()->token == token;
    lock_drop();
    return runs;
}

prof_status control_cut_period(uint64_t token, prof_profile **profile)
{
    *profile = NULL;
    prof_status status = lock_take();
    if (status != PROF_OK)
        return status;
    struct session *session = turn_running();
    status =
        session && session->token == token ? session_cut_period(session, profile) : refuse_idle("take a period from");
    lock_drop();
    return status;
}
