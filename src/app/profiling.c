#include "app/profiling.h"

#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

#include "app/startup.h"
#include "base/log.h"
#include "imports/libraries.h"
#include "model/gauges.h"
#include "process/background.h"
#include "process/exit_events.h"
#include "process/signal_hooks.h"
#include "runtime/waits.h"
#include "session/control.h"

/* From the start of a stop. A signal's handler waits a little longer, so that what was not sent gets to the disk. */
#define UPLOAD_WAIT_NS (WAIT_SHUTDOWN_NS - 500 * NS_PER_MS)

/* Most programs that exec have only just been forked, and a search of PATH may try many times. */
#define WORTH_SAVING_NS (5 * NS_PER_MS)

/* The program wants the sampler's signal. */
#define WRITER_GIVE_UP_SIGNAL WRITER_OWN_BITS

/* It has restricted its access to files. */
#define WRITER_CHECK_OUTPUT (WRITER_OWN_BITS << 1)

struct writer app_writer;

static struct {
    _Atomic uint64_t token;
    atomic_bool wants_flag, is_uploading, is_streaming, has_unprofiled_child;
    uint64_t interval_ns, period_due_ns;
    uint64_t last_delivery_ns; /* when it began; 0 until then */
    pid_t pid, parent_pid;     /* from the first start, since the parent may end before this process does */

    /* For a thread that is leaving, to tell whether anything would be written. */
    _Atomic uint64_t old_enough_ns;
    _Atomic clockid_t progress_clock;
    _Atomic uint64_t saved_at_ns; /* on that clock */

    /* prof_flush and prof_stop deliver without the writer's lock, so these have their own. */
    pthread_mutex_t output_lock;
    _Atomic(struct app_output *) output;
    uint64_t min_duration_ns;
    bool is_complete;
} profiling = {.output_lock = PTHREAD_MUTEX_INITIALIZER};

/* ---- Delivering ---- */

enum delivery {
    DELIVER_DRAFT,
    DELIVER_PERIOD,
    DELIVER_LAST,
};

/* min_duration drops a whole session or nothing: once it has filled a period, its last part is kept too. */
static prof_status deliver(const prof_profile *profile, enum delivery kind)
{
    prof_status status = PROF_OK;
    pthread_mutex_lock(&profiling.output_lock);
    if (kind == DELIVER_PERIOD) {
        profiling.min_duration_ns = 0;
        profiling.old_enough_ns = 0;
    }
    if (profiling.output && !profiling.is_complete && profile->heading.elapsed_ns >= profiling.min_duration_ns)
        status = (kind == DELIVER_DRAFT ? app_output_deliver_draft : app_output_deliver)(profiling.output, profile);
    /* A period that was cut before the last may still come. */
    profiling.is_complete |= kind == DELIVER_LAST && !profiling.interval_ns;
    pthread_mutex_unlock(&profiling.output_lock);
    return status;
}

static void close_output(uint64_t began_ns)
{
    pthread_mutex_lock(&profiling.output_lock);
    struct app_output *closed = atomic_exchange(&profiling.output, NULL);
    pthread_mutex_unlock(&profiling.output_lock);
    app_output_close(closed, began_ns + UPLOAD_WAIT_NS);
}

static void cut_and_deliver(enum delivery kind)
{
    prof_profile *profile;
    prof_status status = control_cut_period(profiling.token, &profile);
    if (status == PROF_OK)
        status = deliver(profile, kind);
    if (status != PROF_ERR_NOT_RUNNING)
        log_failure(status);
    prof_profile_free(profile);
}

/* min_duration puts that off. It must not wait for the exit, which may come from inside a dlopen. */
static uint64_t load_libraries_when_due(uint64_t now_ns)
{
    if (now_ns < profiling.old_enough_ns)
        return profiling.old_enough_ns - now_ns;
    libraries_load(); /* a failure is reported by the write */
    return BACKGROUND_UNTIL_WOKEN;
}

uint64_t profiling_keep_interval(void)
{
    const uint64_t interval_ns = profiling.interval_ns;
    if (!profiling.token)
        return BACKGROUND_UNTIL_WOKEN;
    uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
    if (!interval_ns)
        return load_libraries_when_due(now_ns);
    if (now_ns >= profiling.period_due_ns) {
        /* After a freeze the rhythm begins anew: catching up would be a burst of empty profiles. */
        bool is_on_time = now_ns - profiling.period_due_ns < interval_ns / 4;
        profiling.period_due_ns = (is_on_time ? profiling.period_due_ns : now_ns) + interval_ns;
        cut_and_deliver(DELIVER_PERIOD);
        now_ns = clock_ns(CLOCK_MONOTONIC);
        if (now_ns >= profiling.period_due_ns)
            profiling.period_due_ns = now_ns + interval_ns;
    }
    return profiling.period_due_ns - now_ns;
}

/* ---- What the program's threads ask of the writer ---- */

static bool has_work(enum writer_request request)
{
    return clock_ns(CLOCK_MONOTONIC) >= profiling.old_enough_ns &&
           (request != WRITER_SAVE || clock_ns(profiling.progress_clock) - profiling.saved_at_ns >= WORTH_SAVING_NS);
}

static const struct exit_listener exit_listener = {&app_writer, SIGNALS_TO_TERMINATE, WAIT_SHUTDOWN_NS, has_work};

/* A program that resets every signal has no use for the sampler's. One that wants it gets it. */
static bool may_set_handler(int number, sighandler_t handler)
{
    if (!exit_events_is_listening(&exit_listener))
        return true;
    if (handler != SIG_DFL && handler != SIG_IGN)
        background_end_deferral();
    if (number != signal_hooks_signal_in_use())
        return true;
    if (handler != SIG_DFL)
        writer_ask(&app_writer, WRITER_GIVE_UP_SIGNAL, WAIT_SHUTDOWN_NS, NO_DEADLINE);
    return handler != SIG_DFL;
}

/* The scope's thread waits for the writer, or one that runs again and again would never leave the flag free. */
static void on_flag_freed(void)
{
    if (profiling.wants_flag || profiling.token)
        writer_ask(&app_writer, 0, WAIT_SHUTDOWN_NS, NO_DEADLINE);
}

bool profiling_is_uploading(void)
{
    return profiling.token && profiling.is_uploading;
}

/* A descriptor stays within reach, and would get the profile twice. */
void profiling_save(void)
{
    if (profiling.token && !profiling.is_streaming && has_work(WRITER_FINISH))
        writer_ask(&app_writer, WRITER_SAVE, WAIT_SHUTDOWN_NS, NO_DEADLINE);
}

void profiling_check_output(void)
{
    if (profiling.token && !profiling.is_streaming && !profiling.is_uploading)
        writer_ask(&app_writer, WRITER_CHECK_OUTPUT, WAIT_SHUTDOWN_NS, NO_DEADLINE);
}

void profiling_want_flag(bool wants_flag)
{
    profiling.wants_flag = wants_flag;
}

static void give_up_signal(void)
{
    if (signal_hooks_vacate() != PROF_OK) {
        log_message(PROF_LOG_WARNING, "The profile ends here. %s", prof_last_error());
        log_failure(profiling_stop());
    } else if (signal_hooks_signal_in_use() == 0) {
        exit_events_watch_go(); /* whose runtime is known for taking every signal */
    }
}

static void save(void)
{
    uint64_t began_ns = clock_ns(CLOCK_MONOTONIC);
    if (profiling.interval_ns)
        cut_and_deliver(DELIVER_PERIOD);
    else
        log_failure(control_flush_pass(profiling.token));
    pthread_mutex_lock(&profiling.output_lock);
    app_output_settle(profiling.output, began_ns + UPLOAD_WAIT_NS);
    pthread_mutex_unlock(&profiling.output_lock);
    profiling.saved_at_ns = clock_ns(profiling.progress_clock);
}

static bool stop_unless_writable(void)
{
    pthread_mutex_lock(&profiling.output_lock);
    bool is_writable = app_output_check(profiling.output) == PROF_OK;
    pthread_mutex_unlock(&profiling.output_lock);
    if (is_writable)
        return true;
    log_message(PROF_LOG_WARNING, "The profile ends here, where the program has restricted its access to files. %s",
                prof_last_error());
    control_discard();
    profiling_stop();
    return false;
}

/* A process that is ending frees as little as it can, since the thread that asked may be inside the allocator. */
bool profiling_serve(unsigned requests)
{
    if (requests & WRITER_FINISH && profiling.token && !profiling.last_delivery_ns) {
        profiling.last_delivery_ns = clock_ns(CLOCK_MONOTONIC);
        cut_and_deliver(DELIVER_LAST);
    }
    if (requests & WRITER_DRAIN)
        close_output(profiling.last_delivery_ns);
    if (profiling.last_delivery_ns)
        return true;
    if (profiling_was_ended())
        profiling_stop();
    if (requests & WRITER_GIVE_UP_SIGNAL && profiling.token)
        give_up_signal();
    if (requests & WRITER_SAVE && profiling.token)
        save();
    return !(requests & WRITER_CHECK_OUTPUT) || !profiling.token || stop_unless_writable();
}

/* ---- Starting and stopping ---- */

static void annotate(prof_profile *profile, bool is_last)
{
    (void)is_last;
    profile_mark_as_period(profile, (uint32_t)profiling.parent_pid);
    if (profiling.has_unprofiled_child)
        profile_note_on(profile, NOTE_LOST,
                        "Children that were forked while other threads ran are not profiled until they call exec, "
                        "since the sanitizer's allocator may be locked in them. Build without the sanitizer.");
}

static prof_status write_for_session(const prof_profile *profile, bool is_last)
{
    return deliver(profile, is_last ? DELIVER_LAST : DELIVER_DRAFT);
}

/*
 * Whether the process may well end before any thread has work. The writer then starts when it is first asked. That is
 * not safe in a handler of the program's, so the deferral ends when one is set.
 */
static bool may_defer_threads(const struct settings *settings)
{
    if (!settings->options.min_duration || settings->interval || settings->watch == PROF_ON ||
        settings->options.clock == PROF_CLOCK_WALL)
        return false;
    for (int number = 1; number < NSIG; number++)
        if (signal_hooks_program_handles(number) && number != SIGURG)
            return false;
    return true;
}

prof_status profiling_start(const struct settings *settings, struct app_output *opened)
{
    static const struct session_owner owner = {.name = "the app-wide session",
                                               .is_app_wide = true,
                                               .program = startup_program,
                                               .annotate = annotate,
                                               .write = write_for_session,
                                               .flag_freed = on_flag_freed};
    exit_events_prepare();
    signal_hooks_listen(may_set_handler);
    if (may_defer_threads(settings))
        background_defer();
    if (profiling.pid != getpid()) {
        profiling.pid = getpid();
        profiling.parent_pid = getppid();
    }
    profiling.is_uploading = settings->upload != UPLOAD_NONE;
    profiling.is_streaming = app_output_is_descriptor(opened);
    profiling.interval_ns = settings->interval;
    profiling.min_duration_ns = settings->options.min_duration;
    profiling.last_delivery_ns = 0;
    profiling.is_complete = false;
    profiling.output = opened;
    uint64_t token, began_ns = clock_ns(CLOCK_MONOTONIC);
    prof_status status = control_start(&(struct request){.owner = &owner, .settings = settings}, &token);
    if (status != PROF_OK) {
        close_output(0);
        return status;
    }
    profiling.token = token;
    profiling.old_enough_ns = began_ns + settings->options.min_duration;
    profiling.period_due_ns = clock_ns(CLOCK_MONOTONIC) + settings->interval;
    profiling.progress_clock = settings->options.clock == PROF_CLOCK_WALL ? CLOCK_MONOTONIC : CLOCK_PROCESS_CPUTIME_ID;
    profiling.saved_at_ns = clock_ns(profiling.progress_clock);
    exit_events_listen(&exit_listener);
    return PROF_OK;
}

prof_status profiling_stop(void)
{
    if (!profiling.token)
        return PROF_OK;
    uint64_t began_ns = clock_ns(CLOCK_MONOTONIC);
    prof_status status = control_end(profiling.token);
    close_output(began_ns);
    profiling.token = 0;
    profiling_release_signals();
    return status;
}

bool profiling_is_started(void)
{
    return profiling.token != 0;
}

bool profiling_was_ended(void)
{
    return profiling.token && control_has_ended(profiling.token);
}

void profiling_release_signals(void)
{
    exit_events_unlisten(&exit_listener);
}

void profiling_note_unprofiled_child(void)
{
    profiling.has_unprofiled_child = true;
}

struct app_output *profiling_after_fork(void)
{
    profiling.has_unprofiled_child = false;
    profiling.output_lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    profiling.token = profiling.last_delivery_ns = 0;
    /* A daemon's parent may be gone already. */
    profiling.parent_pid = profiling.pid;
    profiling.pid = profiling.pid ? getpid() : 0;
    return atomic_exchange(&profiling.output, NULL);
}
