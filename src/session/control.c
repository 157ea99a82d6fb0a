/* The part of control.h that starts and ends sessions, at fork and exit too. */
#include "session/control.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/fork.h"
#include "base/loader.h"
#include "base/log.h"
#include "runtime/clock.h"
#include "runtime/random.h"
#include "runtime/thread.h"
#include "session/api_call.h"
#include "session/delivery.h"
#include "session/lock.h"
#include "session/pin.h"
#include "session/registry.h"
#include "session/turn.h"
#include "symbols/symbols.h"

#define EXIT_PATIENCE_NS (10 * NS_PER_S)

/* Under the lock. */
static struct settings *configured;
static uint64_t config_generation;
static uint64_t token_state;
static const void *exiting_thread;

static _Atomic pid_t prepared_pid;
static atomic_bool leaves_app_at_exit;

/* ---- Fork ---- */

/* No prepare handler takes the lock: fork would wait for a write, or deadlock with the program's own handlers. */
static void after_fork_in_child(void)
{
    profiler_enter();
    bool was_in_use = lock_after_fork();
    flag_after_fork();
    symbols_after_fork();
    registry_after_fork(was_in_use);
    turn_after_fork();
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
    if (status != PROF_OK || (status = turn_claim(request->owner)) != PROF_OK)
        return status;
    struct session *session = NULL;
    status = begin(request, &session);
    if (status == PROF_OK)
        *token = session->token;
    else
        turn_release(session);
    turn_unlock();
    return status;
}

/* ---- Ending ---- */

prof_status control_end(uint64_t token)
{
    if (token == 0 || !flag_is_taken() || lock_is_mine())
        return PROF_OK;
    lock_take();
    /* A failed assertion jumps out of the test, past the end of its scope. */
    const struct session *aside = turn_aside();
    if (aside && aside->token == token)
        log_failure(turn_end(turn_running(), END_WRITING, NULL));
    struct session *session = turn_running();
    prof_status status = PROF_OK;
    if (session && session->token == token) {
        prof_status *outcome = session->status;
        status = turn_end(session, exiting_thread ? END_WRITING : END_WRITING_IF_DUE, session->result);
        if (outcome)
            *outcome = status;
    }
    turn_unlock();
    return status;
}

/*
 * A destructor, so that the program's exit handlers come first: they may stop a session, or run a scope again. The
 * lowest priority makes it the last in a static link too.
 */
OVERHEAD_CODE __attribute__((destructor(101))) static void write_at_exit(void)
{
    /* A child of vfork shares our memory. A signal handler that calls exit may have interrupted us anywhere. */
    if (prepared_pid == 0 || prepared_pid != getpid() || lock_is_mine())
        return;
    struct api_call entry = api_enter();
    if (lock_take_within(leaves_app_at_exit ? 0 : EXIT_PATIENCE_NS)) {
        exiting_thread = thread_self();
        while (turn_running() && !leaves_app_at_exit)
            log_failure(turn_end(turn_running(), END_WRITING, NULL));
        registry_write_all();
        lock_drop();
    }
    api_leave(entry, PROF_OK);
}

/* ---- Profiles in memory ---- */

prof_status control_export(const prof_profile *profile, const char *output, const char *format)
{
    struct file_target target;
    prof_status status = delivery_export(profile, output, format, &target);
    if (status == PROF_OK && prepared_pid != 0 && lock_take() == PROF_OK) {
        registry_supersede(&target, NULL);
        lock_drop();
    }
    file_target_close(&target);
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

void control_leave_app_at_exit(void)
{
    leaves_app_at_exit = true;
}

prof_status control_set_defaults(const struct settings *settings)
{
    const unsigned groups = GROUP_WRITING | GROUP_MEASURING;
    struct settings *copy = calloc(1, sizeof *copy);
    if (!copy)
        return fail_no_memory();
    prof_status status = settings ? settings_add(copy, settings, groups) : PROF_OK;
    if (status == PROF_OK && (status = control_prepare_process()) == PROF_OK && (status = lock_take()) == PROF_OK) {
        /* An edit to anything else must not make the scopes start afresh. */
        config_generation += !settings_equal(copy, configured ? configured : &(struct settings){0}, groups);
        struct settings *former = configured;
        configured = copy;
        copy = former;
        lock_drop();
    }
    if (copy)
        settings_free(copy);
    free(copy);
    return status;
}
