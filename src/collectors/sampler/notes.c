/* What the sampler has to say of a profile. The first note on a topic is the one that is kept. */
#include <string.h>

#include "base/array.h"
#include "base/buffer.h"
#include "collectors/sampler/engine.h"
#include "collectors/sampler/signals.h"
#include "collectors/sampler/snapshot.h"

#define MAX_NAMES_IN_NOTE 5

/* Threads whose samples may be biased must hold this share of the CPU time, before the whole profile is doubted. */
#define BIASED_SHARE 0.1

/* Jitter and the time in the kernel leave the rate a little under the one asked for. */
#define LEAST_SHARE_OF_RATE 0.75

static const struct {
    enum sampler_trouble trouble;
    enum note_topic topic;
    const char *text;
} trouble_notes[] = {
    {TROUBLE_FEW_DESCRIPTORS, NOTE_RATE,
     "Timers sampled some threads, at a lower rate, so that perf events would leave the program descriptors to spare. "
     "Raise ulimit -n if it is low."},
    {TROUBLE_EVENT_REFUSED, NOTE_RATE,
     "Timers sampled some threads, at a lower rate, because perf events were refused for them."},
    {TROUBLE_EVENT_CLOSED, NOTE_RATE,
     "The program closed the descriptors of perf events, so timers took over, at a lower rate."},
    {TROUBLE_NO_TIMER, NOTE_UNSAMPLED,
     "Some threads could get no timer, and their time is under [unsampled]. Raise ulimit -i."},
    {TROUBLE_NO_THREAD_LIST, NOTE_LOST,
     "/proc/self/task could not be read, so threads that were already running are missing. Mount /proc, and leave a "
     "descriptor free."},
    {TROUBLE_WAITS_HIDDEN, NOTE_WAITING,
     "Some waits are under [unsampled], because /proc/self/task/*/syscall could not be read. Once a process has "
     "changed "
     "its user or called chroot, that works only for threads that were being sampled then, and only until it closes "
     "all its descriptors. Start the program as the user that it runs as."},
    {TROUBLE_PROCESS_TIMER, NOTE_OTHER,
     "Threads can have no timers here, so one signal serves the whole process. While a busy thread can't take it, it "
     "interrupts a sleeping one. Raise ulimit -i, or let the sandbox allow timer_create."},
    {TROUBLE_RING_NO_MEMORY, NOTE_UNSAMPLED,
     "Some threads that signals can't reach are under [unsampled], because there was no locked memory left for their "
     "perf events. Raise ulimit -l."},
    {TROUBLE_RING_FULL, NOTE_UNSAMPLED,
     "Some samples of threads that signals can't reach were lost, because they came faster than they were read. Their "
     "time is under [unsampled]. Lower hz, or raise ulimit -l."},
    {TROUBLE_RING_CUT_STACKS, NOTE_TRUNCATED,
     "A stack is cut at code that can't be unwound, or for a thread that signals can't reach, where the kernel's copy "
     "of it ends, after 63 KiB at most."},
    {TROUBLE_RING_NO_LABELS, NOTE_UNSEEN,
     "The time of threads that signals can't reach has no labels. Leave SIGURG to the profiler."},
};

static void note(const struct snapshot *snapshot, enum note_topic topic, const char *text)
{
    snapshot->sink->note_on(snapshot->sink, topic, text);
}

static void note_and_free(const struct snapshot *snapshot, enum note_topic topic, struct buffer *text)
{
    if (text->size > 0 && !text->failed)
        note(snapshot, topic, text->data);
    buffer_free(text);
}

/* For a fault of the ticks. Where the user has named no engine, perf events would have been used if they could. */
static const char *cure_for_ticks(const struct snapshot *snapshot)
{
    return snapshot->recorded->recording->may_open_events
               ? "Perf events would get this right; prof doctor says what keeps them from working."
               : "The default engine gets this right, where perf events are allowed.";
}

static void note_lockstep(const struct snapshot *snapshot)
{
    if ((double)snapshot->recorded->lockstep_cpu_ns <= BIASED_SHARE * snapshot->total.cpu)
        return;
    struct buffer text = {0};
    buffer_printf(&text,
                  "The shares may be far off: the program runs in step with the kernel's tick, as a loop paced by the "
                  "clock does, so samples keep landing on the same parts of it. %s",
                  cure_for_ticks(snapshot));
    note_and_free(snapshot, NOTE_BIAS, &text);
}

static void note_inferred_time(const struct snapshot *snapshot)
{
    double inferred = 0;
    FOR_EACH_THREAD_SUMS(sums, snapshot)
        inferred += sums->account.cpu * sums->cpu.inferred_share;
    if (inferred <= NOTEWORTHY_SHARE * snapshot->total.cpu)
        return;
    struct buffer text = {0};
    buffer_printf(
        &text,
        "%.0f%% of the time is inferred. It went to brief threads that ran between the kernel's ticks, and is "
        "shared out like that of the threads with the same name and start function.",
        100 * inferred / snapshot->total.cpu);
    note_and_free(snapshot, inferred > BIASED_SHARE * snapshot->total.cpu ? NOTE_BIAS : NOTE_OTHER, &text);
}

static void note_rate(const struct snapshot *snapshot)
{
    const struct account *total = &snapshot->total;
    const int32_t asked_hz = snapshot->recorded->recording->settings->hz;
    const double highest_hz = (double)NS_PER_S / SHORTEST_INTERVAL_NS, tick_hz = (double)NS_PER_S / snapshot->tick;
    const double hz = total->running > 0 ? (double)NS_PER_S * total->samples / total->running : asked_hz;
    struct buffer text = {0};
    if (!snapshot->recorded->engine->is_dense && tick_hz < LEAST_SHARE_OF_RATE * asked_hz)
        buffer_printf(&text,
                      "hz=%d was asked for, but the %s engine samples only at the kernel's tick, %.0f times a "
                      "second. Higher rates need the perf engine.",
                      asked_hz, snapshot->recorded->engine->name, tick_hz);
    else if (asked_hz > highest_hz)
        buffer_printf(&text, "hz=%d was cut to %.0f. Any faster, and a thread would do little but take samples.",
                      asked_hz, highest_hz);
    else if (hz < LEAST_SHARE_OF_RATE * asked_hz && total->samples >= SAMPLES_BETWEEN_JITTERS)
        buffer_printf(&text, "hz=%d was asked for, but only %.0f samples a second were taken.", asked_hz, hz);
    note_and_free(snapshot, NOTE_RATE, &text);
}

/* ---- Time under [unsampled] ---- */

static double unsampled_cpu(const struct thread_sums *sums)
{
    return sums->account.cpu * sums->cpu.unsampled_share;
}

static bool is_noteworthy(const struct snapshot *snapshot, double ns)
{
    return ns > BRIEF_INTERVALS * snapshot->interval && ns > NOTEWORTHY_SHARE * snapshot->total.cpu;
}

static bool has_own_event(const struct account *account)
{
    return account->has_ring || account->in_lockstep;
}

static bool was_out_of_reach(const struct snapshot *snapshot, const struct thread_sums *sums)
{
    return sums->account.masked && unsampled_cpu(sums) > NOTEWORTHY_SHARE * snapshot->total.cpu;
}

static void note_missed_threads(const struct snapshot *snapshot)
{
    struct buffer text = {0};
    const char *last_name = NULL;
    size_t names = 0;
    FOR_EACH_THREAD_SUMS(sums, snapshot) {
        const char *name = sums->description.name;
        if (!was_out_of_reach(snapshot, sums) || (last_name && strcmp(last_name, name) == 0) ||
            names++ >= MAX_NAMES_IN_NOTE)
            continue;
        buffer_printf(&text, "%s\"%s\"", last_name ? ", " : "No samples came from part of the time of thread ", name);
        last_name = name;
    }
    if (names > 0)
        buffer_printf(&text, "%s, which is under [unsampled].", names > MAX_NAMES_IN_NOTE ? " and others" : "");
    if (names > 0 && snapshot->recorded->signal)
        buffer_printf(&text,
                      " A thread that had SIG%s blocked before the session, or blocks it by a raw system call, can "
                      "only be sampled by perf events.",
                      sigabbrev_np(snapshot->recorded->signal));
    note_and_free(snapshot, NOTE_UNSAMPLED, &text);
}

static void note_missed_time(const struct snapshot *snapshot)
{
    double with_event = 0, others = 0;
    FOR_EACH_THREAD_SUMS(sums, snapshot) {
        if (has_own_event(&sums->account))
            with_event += unsampled_cpu(sums);
        else if (!sums->account.masked)
            others += unsampled_cpu(sums);
    }
    struct buffer text = {0};
    if (is_noteworthy(snapshot, with_event) && with_event > others)
        buffer_append_text(&text, (snapshot->recorded->troubles & TROUBLE_RING_USER_ONLY)
                                      ? "System time is under [unsampled] for threads that signals can't reach. To see "
                                        "it, set kernel.perf_event_paranoid to 1, or grant CAP_PERFMON."
                                      : "Some threads had to be given perf events of their own. What they did before "
                                        "that, and system time between the kernel's ticks, is under [unsampled].");
    else if (is_noteworthy(snapshot, others) && !snapshot->recorded->engine->is_dense)
        buffer_printf(&text,
                      "This engine samples only at the kernel's tick. A thread is [unsampled] if it runs between "
                      "ticks, as it may when it or another task wakes in step with them. %s",
                      cure_for_ticks(snapshot));
    note_and_free(snapshot, NOTE_UNSAMPLED, &text);
}

void send_notes(const struct snapshot *snapshot)
{
    const struct recorded *recorded = snapshot->recorded;
    for (size_t index = 0; index < ARRAY_LENGTH(trouble_notes); index++)
        if (recorded->troubles & trouble_notes[index].trouble)
            note(snapshot, trouble_notes[index].topic, trouble_notes[index].text);
    if (recorded->signal && !signal_is_ours(recorded->signal))
        note(snapshot, NOTE_UNSAMPLED,
             "The program replaced the handler of the sampling signal, and the time since is under [unsampled]. Start "
             "the session after the program has set up its signals.");
    if ((recorded->troubles & TROUBLE_SMALL_STACKS) && !snapshot->total.has_ring)
        note(snapshot, NOTE_UNSAMPLED,
             "Threads older than the session got no signal, because the program has coroutines, whose stacks it might "
             "overrun. Start the session before the threads, or allow perf events.");
    note_lockstep(snapshot);
    note_inferred_time(snapshot);
    note_rate(snapshot);
    note_missed_threads(snapshot);
    note_missed_time(snapshot);
    if (snapshot->unseen_cpu > 0)
        note(snapshot, NOTE_UNSAMPLED,
             "Some CPU time is under [unsampled] with no thread's name. It went to threads as they exited, or to ones "
             "that pthread_create did not announce.");
}
