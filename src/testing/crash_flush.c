#include "testing/crash_flush.h"

#include <signal.h>
#include <unistd.h>

#include "process/background.h"
#include "process/exit_events.h"
#include "runtime/waits.h"

#define FIRST_SAVE_NS (50 * NS_PER_MS)
#define LONGEST_INTERVAL_NS NS_PER_S

static struct {
    pid_t pid; /* 0 while there is no thread */
    const struct crash_flush_actions *actions;
    uint64_t began_ns, next_save_ns;
    struct writer writer;
} watch;

static const struct exit_listener listener = {&watch.writer, SIGNALS_OF_CRASHES, WAIT_STUCK_NS, NULL};

static uint64_t step(unsigned requests)
{
    if (requests & WRITER_FINISH) {
        watch.actions->finish();
        return BACKGROUND_UNTIL_WOKEN;
    }
    uint64_t now = clock_ns(CLOCK_MONOTONIC);
    if (now < watch.next_save_ns && !(requests & WRITER_SAVE))
        return watch.next_save_ns - now;
    watch.actions->save();
    now = clock_ns(CLOCK_MONOTONIC);
    uint64_t wait = now - watch.began_ns < LONGEST_INTERVAL_NS ? now - watch.began_ns : LONGEST_INTERVAL_NS;
    watch.next_save_ns = now + wait;
    return wait;
}

prof_status crash_flush_prepare(const struct crash_flush_actions *actions)
{
    writer_lock(&watch.writer);
    watch.pid = getpid();
    watch.actions = actions;
    watch.began_ns = clock_ns(CLOCK_MONOTONIC);
    watch.next_save_ns = watch.began_ns + FIRST_SAVE_NS;
    prof_status status = writer_start(&watch.writer, "prof-fixture", step);
    writer_unlock(&watch.writer);
    return status == PROF_OK ? exit_events_prepare() : status;
}

void crash_flush_watch(void)
{
    exit_events_listen(&listener);
}

void crash_flush_unwatch(void)
{
    if (watch.pid == 0)
        return;
    if (watch.pid != getpid())
        writer_after_fork(&watch.writer);
    watch.pid = 0;
    exit_events_unlisten(&listener);
    writer_lock(&watch.writer);
    writer_stop(&watch.writer);
    writer_unlock(&watch.writer);
}
