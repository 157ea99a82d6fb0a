#include "session/control.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/fork.h"
#include "base/loader.h"
#include "base/log.h"
#include "process/counter_events.h"
#include "process/exit_events.h"
#include "process/sandbox_events.h"
#include "runtime/random.h"
#include "runtime/sandbox.h"
#include "runtime/thread.h"
#include "runtime/waits.h"
#include "session/api_call.h"
#include "session/delivery.h"
#include "session/pin.h"
#include "session/registry.h"
#include "session/state.h"
#include "symbols/symbols.h"

/* Under the lock. */
static struct settings *configured;
static uint64_t config_generation;
static uint64_t token_state;
static const void *exiting_thread;
static bool has_stood_down;

/* The pass that a sandbox has ended. Its owner learns the outcome when it would have ended it. */
static struct {
    _Atomic uint64_t token;
    bool has_stable_result;
    prof_status status, *status_out;
    prof_profile *result, **result_out;
} cut_short;

static _Atomic pid_t prepared_pid;

/* ---- Sandboxes ---- */

static prof_status refuse_in_sandbox(void)
{
    return fail(PROF_ERR_UNAVAILABLE, "The profiler is standing down, because the program enters a seccomp sandbox");
}

static void cut_pass_short(struct session *session)
{
    const uint64_t token = session->token;
    cut_short.has_stable_result = session->owner->has_stable_result;
    cut_short.status_out = session->status;
    cut_short.result_out = session->result;
    cut_short.status = log_failure(state_end_pass(session, END_WRITING, session->result ? &cut_short.result : NULL));
    cut_short.token = token;
}

/* It makes no system call. False unless `token` is that pass's. */
static bool hand_over_cut_pass(uint64_t token, bool gives_result)
{
    if (token == 0 || !atomic_compare_exchange_strong(&cut_short.token, &token, 0))
        return false;
    if (gives_result && cut_short.result_out)
        *cut_short.result_out = cut_short.result;
    return true;
}

ENTRY_POINT static void stand_down(void)
{
    struct api_call entry = api_enter();
    if (state_lock() == PROF_OK) {
        has_stood_down = true;
        if (state_running()) {
            log_message(PROF_LOG_WARNING, "%s", sandbox_events_note());
            cut_pass_short(state_running());
        }
        while (state_running())
            log_failure(state_end_pass(state_running(), END_WRITING, NULL));
        registry_write_all();
        registry_close_all();
        state_unlock();
    }
    api_leave(entry, PROF_OK);
}

/* An owner that does its own writing does its own saving. A stream stays within reach, and would get the profile twice.
 */
ENTRY_POINT static void flush_all(void)
{
    struct api_call entry = api_enter();
    if (state_lock() == PROF_OK) {
        struct session *session = state_running();
        registry_write_all();
        if (session && session->target.count > 0 && !session->target.files[0].is_stream)
            log_failure(session_flush(session));
        state_unlock();
    }
    api_leave(entry, PROF_OK);
}

/* ---- Fork ---- */

/* No prepare handler takes the lock: fork would wait for a write, or deadlock with the program's own handlers. */
static void after_fork_in_child(void)
{
    profiler_enter();
    bool was_in_use = state_after_fork();
    symbols_after_fork();
    registry_after_fork(was_in_use);
    exiting_thread = NULL;
    prepared_pid = getpid();
    profiler_leave();
}

prof_status control_prepare_process(void)
{
    static const struct fork_handlers handlers = {.in_child = after_fork_in_child};
    static const struct sandbox_listener listener = {.stand_down = stand_down, .save = flush_all};
    if (is_sandboxed())
        return refuse_in_sandbox();
    if (prepared_pid != 0)
        return PROF_OK;
    counter_events_watch();
    pin_own_module();
    if (!fork_listen(&handlers))
        return fail_no_memory();
    sandbox_events_listen(&listener);
    prepared_pid = getpid();
    return PROF_OK;
}

/* ---- Starting ---- */

/* Hard to guess, so that an uninitialised token, which a jump into a scope leaves, is not taken for it. */
static uint64_t new_token(void)
{
    if (token_state == 0)
        token_state = mix_bits(clock_ns(CLOCK_REALTIME)) ^ (uintptr_t)&token_state;
    return random_next(&token_state) | 1;
}

static prof_status create_session(const struct request *request, struct session **session)
{
    if (loader_is_stuck())
        return fail(PROF_ERR_UNAVAILABLE, "This process was forked while another thread was loading, unloading or "
                                          "listing libraries, and glibc's list of them stays locked until exec");
    prof_status status = session_create(request, configured, session);
    if (status != PROF_OK)
        return status;
    state_assign(*session);
    status = session_prepare(*session);
    if (status == PROF_OK)
        status = registry_add(*session);
    if (status != PROF_OK)
        (*session)->repeats = false;
    return status;
}

static prof_status begin(const struct request *request, struct session **started)
{
    if (has_stood_down)
        return refuse_in_sandbox();
    if (exiting_thread && exiting_thread != thread_self())
        return fail(PROF_ERR_UNAVAILABLE, "No session can start while another thread ends the process");
    *started = registry_find(request, config_generation);
    prof_status status = *started ? PROF_OK : create_session(request, started);
    if (status != PROF_OK)
        return status;
    struct session *session = *started;
    state_assign(session);
    session->token = new_token();
    session->status = request->options.status;
    session->result = request->options.result;
    if (!session->recorder.is_open)
        registry_limit_open_recorders();
    return session_begin_pass(session);
}

prof_status control_start(const struct request *request, uint64_t *token)
{
    *token = 0;
    prof_status status = control_prepare_process();
    if (status != PROF_OK || (status = state_claim(request->owner)) != PROF_OK)
        return status;
    struct session *session = NULL;
    status = begin(request, &session);
    if (status == PROF_OK)
        *token = session->token;
    else
        state_release(session);
    state_unlock_and_notify();
    return status;
}

/* ---- Ending ---- */

prof_status control_end(uint64_t token)
{
    if (hand_over_cut_pass(token, true)) {
        if (cut_short.status_out)
            *cut_short.status_out = cut_short.status;
        return cut_short.status;
    }
    if (token == 0 || state_is_free() || state_is_reentered())
        return PROF_OK;
    state_lock();
    /* A failed assertion jumps out of the test, past the end of its scope. */
    const struct session *suspended = state_suspended();
    if (suspended && suspended->token == token)
        log_failure(state_end_pass(state_running(), END_WRITING, NULL));
    struct session *session = state_running();
    prof_status status = PROF_OK;
    if (session && session->token == token) {
        prof_status *outcome = session->status;
        status = state_end_pass(session, exiting_thread ? END_WRITING : END_WRITING_IF_DUE, session->result);
        if (outcome)
            *outcome = status;
    }
    state_unlock_and_notify();
    return status;
}

prof_status control_end_abandoned(uint64_t token)
{
    if (state_lock() != PROF_OK)
        return PROF_OK;
    struct session *session = state_running();
    prof_status status = session && session->token == token ? state_end_pass(session, END_WRITING, NULL) : PROF_OK;
    state_unlock_and_notify();
    return status;
}

/*
 * A destructor, so that the program's exit handlers come first: they may stop a session, or run a scope again. The
 * lowest priority makes it the last in a static link too. An owner that listens for exit has seen to its own session.
 */
OVERHEAD_CODE __attribute__((destructor(101))) static void write_at_exit(void)
{
    /* A child of vfork shares our memory. A signal handler that calls exit may have interrupted us anywhere. */
    if (prepared_pid == 0 || is_sandboxed() || prepared_pid != getpid())
        return;
    struct api_call entry = api_enter();
    bool was_handled = exit_events_were_handled();
    if (state_lock_within(was_handled ? 0 : WAIT_WRITE_NS)) {
        exiting_thread = thread_self();
        while (state_running() && !was_handled)
            log_failure(state_end_pass(state_running(), END_WRITING, NULL));
        registry_write_all();
        state_unlock();
    }
    api_leave(entry, PROF_OK);
}

/* ---- The session that runs ---- */

static prof_status refuse_idle(const char *verb)
{
    return fail(PROF_ERR_NOT_RUNNING, "Profiler is not running: there is no session to %s", verb);
}

static prof_status act_on_running(prof_status (*action)(struct session *session), const char *verb)
{
    if (state_is_free())
        return refuse_idle(verb);
    prof_status status = state_lock();
    if (status != PROF_OK)
        return status;
    status = state_running() ? action(state_running()) : refuse_idle(verb);
    state_unlock_and_notify();
    return status;
}

static prof_status stop(struct session *session)
{
    return state_end_pass(session, END_WRITING, session->owner->has_stable_result ? session->result : NULL);
}

static prof_status discard(struct session *session)
{
    return state_end_pass(session, END_DISCARDING, NULL);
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
    if (hand_over_cut_pass(cut_short.token, cut_short.has_stable_result))
        return cut_short.status;
    return act_on_running(stop, "stop");
}

prof_status control_discard(void)
{
    return act_on_running(discard, "discard");
}

prof_status control_pause(void)
{
    return act_on_running(pause_session, "pause");
}

prof_status control_resume(void)
{
    return act_on_running(resume, "resume");
}

prof_status control_flush(void)
{
    return act_on_running(session_flush, "flush");
}

bool control_is_running(void)
{
    return !state_is_free();
}

/* ---- One pass, by its token ---- */

static struct session *find_pass(uint64_t token)
{
    struct session *session = state_suspended();
    if (!session || session->token != token)
        session = state_running();
    return session && session->token == token ? session : NULL;
}

bool control_has_ended(uint64_t token)
{
    if (state_lock() != PROF_OK)
        return false;
    bool has_ended = !find_pass(token);
    state_unlock();
    return has_ended;
}

/* Without `period`, it is a flush. */
static prof_status snapshot_pass(uint64_t token, prof_profile **period)
{
    prof_status status = state_lock();
    if (status != PROF_OK)
        return status;
    struct session *session = find_pass(token);
    status = !session ? refuse_idle("flush") : period ? session_cut_period(session, period) : session_flush(session);
    state_unlock();
    return status;
}

prof_status control_flush_pass(uint64_t token)
{
    return snapshot_pass(token, NULL);
}

prof_status control_cut_period(uint64_t token, prof_profile **profile)
{
    *profile = NULL;
    return snapshot_pass(token, profile);
}

/* ---- Profiles in memory ---- */

prof_status control_export(const prof_profile *profile, const char *output, const char *format)
{
    if (is_sandboxed())
        return refuse_in_sandbox();
    struct file_target target;
    prof_status status = delivery_export(profile, output, format, &target);
    if (status == PROF_OK && prepared_pid != 0 && state_lock() == PROF_OK) {
        registry_supersede(&target, NULL);
        state_unlock();
    }
    file_target_close(&target);
    return status;
}

/* ---- Settings ---- */

prof_status control_check(const struct settings *settings)
{
    struct settings resolved = {0};
    prof_mode mode;
    prof_status status = request_resolve(&(struct request){.settings = settings}, NULL, &resolved, &mode);
    settings_free(&resolved);
    return status;
}

prof_status control_set_defaults(const struct settings *settings)
{
    const unsigned groups = GROUP_WRITING | GROUP_MEASURING;
    struct settings *copy = calloc(1, sizeof *copy);
    if (!copy)
        return fail_no_memory();
    prof_status status = settings ? settings_add(copy, settings, groups) : PROF_OK;
    if (status == PROF_OK && (status = control_prepare_process()) == PROF_OK && (status = state_lock()) == PROF_OK) {
        /* An edit to anything else must not make the scopes start afresh. */
        config_generation += !settings_equal(copy, configured ? configured : &(struct settings){0}, groups);
        struct settings *former = configured;
        configured = copy;
        copy = former;
        state_unlock();
    }
    if (copy)
        settings_free(copy);
    free(copy);
    return status;
}
