/* Programs call exit, _exit and exec from signal handlers too, so nothing here does the writing itself. */
#include "app/exit_hooks.h"

#include <stdlib.h>
#include <unistd.h>

#include "app/signal_hooks.h"
#include "app/signals.h"
#include "app/writer.h"
#include "base/array.h"
#include "interpose/interpose.h"
#include "process/exec_events.h"
#include "runtime/clock.h"
#include "runtime/code.h"
#include "session/control.h"

/* Most programs that exec have only just been forked, and a search of PATH may try many times. */
#define WORTH_SAVING_NS (5 * NS_PER_MS)

static _Atomic clockid_t progress_clock;
static _Atomic uint64_t saved_at_ns;

static enum writer_outcome ask(unsigned errands)
{
    enum writer_outcome outcome = writer_run_errands(errands);
    signals_die_if_caught();
    return outcome;
}

static void finish(void)
{
    if (signal_hooks_are_watched())
        ask(ERRAND_LAST_PROFILE | ERRAND_LAST_UPLOADS);
}

/* After the program's exit handlers, and just before the session's own destructor, which writes if no thread can. */
__attribute__((destructor(102))) static void finish_at_exit(void)
{
    if (signal_hooks_are_watched() && ask(ERRAND_LAST_PROFILE | ERRAND_LAST_UPLOADS) != WRITER_ABSENT)
        control_leave_app_at_exit();
}

static void save(void)
{
    signals_die_if_caught();
    if (!signal_hooks_are_watched() || clock_ns(progress_clock) - saved_at_ns < WORTH_SAVING_NS)
        return;
    ask(ERRAND_SAVE);
    saved_at_ns = clock_ns(progress_clock);
}

DECLARE_REAL(_exit);
DECLARE_REAL(_Exit);
DECLARE_REAL(daemon);

TRANSPARENT_FRAME static void wrap__exit(int status)
{
    finish();
    real__exit(status);
}

TRANSPARENT_FRAME static void wrap__Exit(int status)
{
    finish();
    real__Exit(status);
}

/* Its parent half ends inside libc, where _exit can't be patched. */
TRANSPARENT_FRAME static int wrap_daemon(int keeps_folder, int keeps_streams)
{
    save();
    return real_daemon(keeps_folder, keeps_streams);
}

void exit_hooks_prepare(void)
{
    static const struct interposer interposers[] = {OPTIONAL_INTERPOSER(_exit), OPTIONAL_INTERPOSER(_Exit),
                                                    OPTIONAL_INTERPOSER(daemon)};
    static const struct exec_listener listener = {.before = save};
    static bool is_prepared;
    if (is_prepared)
        return;
    is_prepared = true;
    interpose(interposers, ARRAY_LENGTH(interposers));
    exec_events_listen(&listener);
    at_quick_exit(finish);
    signal_hooks_prepare();
}

void exit_hooks_catch(bool counts_waits)
{
    progress_clock = counts_waits ? CLOCK_MONOTONIC : CLOCK_PROCESS_CPUTIME_ID;
    saved_at_ns = clock_ns(progress_clock);
    signal_hooks_watch();
}

void exit_hooks_release(void)
{
    signal_hooks_release();
}

void exit_hooks_after_fork(void)
{
    signals_after_fork();
}
