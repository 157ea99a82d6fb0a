#include "session/control.h"

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/fork.h"
#include "base/loader.h"
#include "base/log.h"
#include "runtime/clock.h"
#include "runtime/random.h"
#include "runtime/thread.h"
#include "session/delivery.h"
#include "session/entry.h"
#include "session/pin.h"
#include "session/registry.h"
#include "symbols/symbols.h"

#define EXIT_PATIENCE_NS (10 * NS_PER_S)

/* It guards every session and all that follows. A start takes the flag first, so a refusal never waits for it. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static HOT_TLS bool has_lock;

static struct settings *configured;
static uint64_t config_generation;
static uint64_t token_state;
static const void *exiting_thread;

static struct {
    struct session *session;
    bool was_resumed;
    uint64_t since_ns;
} aside;

static _Atomic pid_t prepared_pid;
static atomic_bool leaves_app_at_exit;
static _Atomic(void (*)(void)) release_listener;

static struct session *running(void)
{
    return (struct session *)flag_holder();
}

static prof_status refuse_reentry(void)
{
    return fail(PROF_ERR_RUNNING, "Profiler is already running on this thread: it can't be steered from its logger, "
                                  "from a function that it calls, or from a signal handler");
}

static prof_status take_lock(void)
{
    if (has_lock)
        return refuse_reentry();
    has_lock = true;
    pthread_mutex_lock(&lock);
    return PROF_OK;
}

static void drop_lock(void)
{
    pthread_mutex_unlock(&lock);
    has_lock = false;
}

static void drop_lock_and_tell(void)
{
    drop_lock();
    void (*listener)(void) = release_listener;
    if (listener && !flag_is_taken())
        listener();
}

/* ---- Fork ---- */

/* No prepare handler takes the lock: fork would wait for a write, or deadlock with the program's own handlers. */
static void after_fork_in_child(void)
{
    profiler_enter();
    bool was_in_use = pthread_mutex_trylock(&lock) != 0;
    if (was_in_use)
        pthread_mutex_init(&lock, NULL);
    else
        pthread_mutex_unlock(&lock);
    flag_after_fork();
    symbols_after_fork();
    registry_after_fork(was_in_use);
    thread_forget_identities();
    aside.session = NULL;
    exiting_thread = NULL;
    leaves_app_at_exit = false;
    prepared_pid = getpid();
    profiler_leave();
}

prof_status control_prepare_process(void)
{
    static const struct fork_handlers handlers = {.in_child = after_fork_in_child};
    if (prepared_pid != 0)
        return PROF_OK;
    pin_own_module();
    if (!fork_listen(&handlers))
        return fail_no_memory();
    prepared_pid = getpid();
    return PROF_OK;
}

/* ---- Starting ---- */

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

/* Lets go of the flag, and of a session that will not run again. `session` may be NULL. */
static void release(struct session *session)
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

/* On success the caller has both the flag and the lock. */
static prof_status claim(enum session_owner owner)
{
    if (has_lock)
        return refuse_reentry();
    for (;;) {
        enum flag_claim claim = flag_claim(owner == OWNER_SCOPE || owner == OWNER_CALLER);
        if (claim == FLAG_REFUSED)
            return PROF_ERR_RUNNING;
        take_lock();
        if (claim == FLAG_TAKEN)
            return PROF_OK;
        struct session *holder = running();
        if (holder && holder->holder.yields) {
            step_aside(holder);
            return PROF_OK;
        }
        drop_lock();
    }
}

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
    flag_give(&(*session)->holder);
    status = session_prepare(*session);
    if (status == PROF_OK)
        status = registry_add(*session);
    if (status != PROF_OK)
        (*session)->repeats = false;
    return status;
}

static prof_status begin(const struct request *request, struct session **started)
{
    if (exiting_thread && exiting_thread != thread_self())
        return fail(PROF_ERR_UNAVAILABLE, "No session can start while another thread ends the process");
    *started = registry_find(request, config_generation);
    prof_status status = *started ? PROF_OK : create_session(request, started);
    if (status != PROF_OK)
        return status;
    struct session *session = *started;
    flag_give(&session->holder);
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
    if (status != PROF_OK || (status = claim(request->owner)) != PROF_OK)
        return status;
    struct session *session = NULL;
    status = begin(request, &session);
    if (status == PROF_OK)
        *token = session->token;
    else
        release(session);
    drop_lock_and_tell();
    return status;
}

/* ---- Ending ---- */

static prof_status end(struct session *session, enum pass_ending ending, prof_profile **result)
{
    prof_status status = session_end_pass(session, ending, result);
    release(session);
    return status;
}

static void end_and_log(struct session *session)
{
    if (end(session, END_WRITING, NULL) != PROF_OK)
        log_message(PROF_LOG_ERROR, "%s", prof_last_error());
}

prof_status control_end(uint64_t token)
{
    if (token == 0 || !flag_is_taken() || has_lock)
        return PROF_OK;
    take_lock();
    /* A failed assertion jumps out of the test, past the end of its scope. */
    if (aside.session && aside.session->token == token)
        end_and_log(running());
    struct session *session = running();
    prof_status status = PROF_OK;
    if (session && session->token == token) {
        prof_status *outcome = session->status;
        status = end(session, exiting_thread ? END_WRITING : END_WRITING_IF_DUE, session->result);
        if (outcome)
            *outcome = status;
    }
    drop_lock_and_tell();
    return status;
}

/*
 * A destructor, so that the program's exit handlers come first: they may stop a session, or run a scope again. The
 * lowest priority makes it the last in a static link too.
 */
OVERHEAD_CODE __attribute__((destructor(101))) static void write_at_exit(void)
{
    /* A child of vfork shares our memory. A signal handler that calls exit may have interrupted us anywhere. */
    if (prepared_pid == 0 || prepared_pid != getpid() || has_lock)
        return;
    struct visit visit = enter();
    struct timespec deadline = timespec_of(clock_ns(CLOCK_REALTIME) + (leaves_app_at_exit ? 0 : EXIT_PATIENCE_NS));
    if (pthread_mutex_timedlock(&lock, &deadline) == 0) {
        has_lock = true;
        exiting_thread = thread_self();
        while (running() && !leaves_app_at_exit)
            end_and_log(running());
        registry_write_all();
        drop_lock();
    }
    leave(visit, PROF_OK);
}

/* ---- Steering the session that runs ---- */

static prof_status refuse_idle(const char *verb)
{
    return fail(PROF_ERR_NOT_RUNNING, "Profiler is not running: there is no session to %s", verb);
}

static prof_status steer(prof_status (*action)(struct session *session), const char *verb)
{
    if (!flag_is_taken())
        return refuse_idle(verb);
    prof_status status = take_lock();
    if (status != PROF_OK)
        return status;
    status = running() ? action(running()) : refuse_idle(verb);
    drop_lock_and_tell();
    return status;
}

/* A scope's frame may be gone, after a longjmp, and its outputs with it. */
static prof_status stop(struct session *session)
{
    return end(session, END_WRITING, session->owner == OWNER_CALLER ? session->result : NULL);
}

static prof_status discard(struct session *session)
{
    return end(session, END_DISCARDING, NULL);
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

prof_status control_export(const prof_profile *profile, const char *output, const char *format)
{
    struct file_target target;
    prof_status status = delivery_export(profile, output, format, &target);
    if (status == PROF_OK && prepared_pid != 0 && take_lock() == PROF_OK) {
        registry_supersede(&target, NULL);
        drop_lock();
    }
    file_target_close(&target);
    return status;
}

/* ---- For testing/ ---- */

prof_status control_flush_fixture(uint64_t token)
{
    prof_status status = take_lock();
    if (status != PROF_OK)
        return status;
    if (aside.session)
        add_up_gap(aside.session);
    struct session *session = aside.session ? aside.session : running();
    status = session && session->token == token ? session_flush(session) : refuse_idle("flush");
    drop_lock();
    return status;
}

/* ---- For app/ ---- */

prof_status control_check_app(const struct settings *settings)
{
    struct settings resolved = {0};
    prof_mode mode;
    prof_status status =
        request_resolve(&(struct request){.owner = OWNER_APP, .app_settings = settings}, NULL, &resolved, &mode);
    settings_free(&resolved);
    return status;
}

bool control_is_running_with(uint64_t token)
{
    if (take_lock() != PROF_OK)
        return true;
    bool runs = running() && running()->token == token;
    drop_lock();
    return runs;
}

void control_leave_app_at_exit(void)
{
    leaves_app_at_exit = true;
}

prof_status control_cut_period(uint64_t token, prof_profile **profile)
{
    *profile = NULL;
    prof_status status = take_lock();
    if (status != PROF_OK)
        return status;
    struct session *session = running();
    status =
        session && session->token == token ? session_cut_period(session, profile) : refuse_idle("take a period from");
    drop_lock();
    return status;
}

prof_status control_set_defaults(const struct settings *settings)
{
    const unsigned groups = GROUP_WRITING | GROUP_MEASURING;
    struct settings *copy = calloc(1, sizeof *copy);
    if (!copy)
        return fail_no_memory();
    prof_status status = settings ? settings_add(copy, settings, groups) : PROF_OK;
    if (status == PROF_OK && (status = control_prepare_process()) == PROF_OK && (status = take_lock()) == PROF_OK) {
        /* An edit to anything else must not make the scopes start afresh. */
        config_generation += !settings_equal(copy, configured ? configured : &(struct settings){0}, groups);
        struct settings *former = configured;
        configured = copy;
        copy = former;
        drop_lock();
    }
    if (copy)
        settings_free(copy);
    free(copy);
    return status;
}

void control_on_release(void (*listener)(void))
{
    release_listener = listener;
}
