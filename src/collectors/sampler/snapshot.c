#include "collectors/sampler/snapshot.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/buffer.h"
#include "collectors/sampler/engine.h"
#include "collectors/sampler/estimate.h"
#include "collectors/stacks.h"

/* A thread that lasted fewer intervals than this has too few samples to be scaled alone, and joins its namesakes. */
#define BRIEF_INTERVALS 4

/* Less than this share of the time is not worth a note. */
#define NOTEWORTHY_SHARE 0.01

#define MAX_NAMES_IN_NOTE 5

struct thread_sums {
    uint32_t identity;
    struct thread_description description;
    struct account account;
    struct cpu_estimate cpu;
    struct wall_estimate wall;
};

struct snapshot {
    struct raw_sink *sink;
    struct thread_sums *threads; /* sorted by name once they are all known */
    size_t count, capacity;
    uint16_t places[THREAD_IDENTITIES]; /* each identity's index, plus one */
    double interval, tick, total_cpu;
    bool wall;
};

static struct thread_sums *sums_of(struct snapshot *snapshot, uint32_t identity)
{
    if (snapshot->places[identity] == 0) {
        if (!ARRAY_RESERVE(snapshot->threads, snapshot->capacity, snapshot->count + 1))
            return NULL;
        snapshot->threads[snapshot->count++] =
            (struct thread_sums){identity, thread_describe(identity), .wall = {0, 0, 1}};
        snapshot->places[identity] = (uint16_t)snapshot->count;
    }
    return &snapshot->threads[snapshot->places[identity] - 1];
}

static void add_entry(struct account *account, const struct stack_entry *entry)
{
    double weight = (double)entry->values[VALUE_WEIGHT_NS];
    switch ((enum sample_kind)entry->key.kind) {
    case SAMPLE_RUNNING:
        account->running += weight;
        account->samples += (double)entry->values[VALUE_SAMPLES];
        account->tick_samples += (double)entry->values[VALUE_TICK_SAMPLES];
        break;
    case SAMPLE_SYSTEM:
        account->system += weight;
        break;
    case SAMPLE_WAITING:
        account->waiting += weight;
        break;
    case THREAD_TOTALS:
        account->cpu += (double)entry->values[TOTAL_CPU_NS];
        account->wall += (double)entry->values[TOTAL_WALL_NS];
        account->runnable += (double)entry->values[TOTAL_RUNNABLE_NS];
        account->spans += (double)(entry->values[TOTAL_SPANS] % SPAN_MASKED);
        account->masked |= entry->values[TOTAL_SPANS] >= SPAN_MASKED;
        break;
    }
}

static bool add_up(struct snapshot *snapshot, const struct stack_entry *newest)
{
    for (const struct stack_entry *entry = newest; entry; entry = entry->older) {
        struct thread_sums *sums = sums_of(snapshot, entry->key.thread);
        if (!sums)
            return false;
        add_entry(&sums->account, entry);
    }
    return true;
}

/* ---- Scales ---- */

static int by_name(const void *left, const void *right)
{
    return strcmp(((const struct thread_sums *)left)->description.name,
                  ((const struct thread_sums *)right)->description.name);
}

static bool ran_briefly(const struct snapshot *snapshot, const struct account *account)
{
    return account->cpu < BRIEF_INTERVALS * snapshot->interval && !account->masked;
}

static bool lived_briefly(const struct snapshot *snapshot, const struct account *account)
{
    return account->wall < BRIEF_INTERVALS * snapshot->interval;
}

static void estimate_namesakes(const struct snapshot *snapshot, struct thread_sums *first, struct thread_sums *end)
{
    struct account cpu_pool = {0}, wall_pool = {0};
    for (const struct thread_sums *sums = first; sums < end; sums++) {
        if (ran_briefly(snapshot, &sums->account))
            account_add(&cpu_pool, &sums->account);
        if (lived_briefly(snapshot, &sums->account))
            account_add(&wall_pool, &sums->account);
    }
    for (struct thread_sums *sums = first; sums < end; sums++) {
        const struct account *own = &sums->account;
        sums->cpu = estimate_cpu(ran_briefly(snapshot, own) ? &cpu_pool : own, snapshot->interval, snapshot->tick);
        if (snapshot->wall)
            sums->wall = estimate_wall(lived_briefly(snapshot, own) ? &wall_pool : own);
    }
}

static void estimate_all(struct snapshot *snapshot)
{
    struct thread_sums *threads = snapshot->threads;
    if (snapshot->count > 1)
        qsort(threads, snapshot->count, sizeof *threads, by_name);
    for (size_t first = 0, index = 0; index < snapshot->count; index++) {
        snapshot->places[threads[index].identity] = (uint16_t)(index + 1);
        snapshot->total_cpu += threads[index].account.cpu;
        if (index + 1 == snapshot->count || by_name(&threads[index], &threads[index + 1]) != 0) {
            estimate_namesakes(snapshot, &threads[first], &threads[index + 1]);
            first = index + 1;
        }
    }
}

/* ---- Sending ---- */

static double scale_of(const struct thread_sums *sums, enum sample_kind kind)
{
    if (kind == SAMPLE_WAITING)
        return sums->wall.waiting_scale;
    return sums->wall.cpu_scale * (kind == SAMPLE_SYSTEM ? sums->cpu.system_scale : sums->cpu.running_scale);
}

static void send_entry(struct snapshot *snapshot, const struct stack_entry *entry)
{
    uint64_t samples = entry->values[VALUE_SAMPLES];
    if (entry->key.kind == THREAD_TOTALS || samples == 0)
        return;
    const struct thread_sums *sums = &snapshot->threads[snapshot->places[entry->key.thread] - 1];
    uint64_t time = (uint64_t)llround((double)entry->values[VALUE_WEIGHT_NS] * scale_of(sums, entry->key.kind));
    struct raw_sink *sink = snapshot->sink;
    if (entry->frames[0] == CODE_OVERHEAD) {
        sink->overhead_ns += time;
        return;
    }
    struct raw_context context = {entry->key.thread, entry->key.labels, entry->key.kind == SAMPLE_WAITING};
    raw_node node = send_stack(sink, entry);
    sink->add(sink, node, context, PROF_METRIC_TIME, time);
    sink->add(sink, node, context, PROF_METRIC_SAMPLES, samples);
}

static void send_unsampled(struct raw_sink *sink, uint32_t identity, bool waiting, double ns)
{
    if (ns >= 1)
        sink->add(sink, sink->instruction(sink, RAW_ROOT, CODE_UNSAMPLED),
                  (struct raw_context){.thread = identity, .state = waiting ? STATE_WAITING : STATE_RUNNING},
                  PROF_METRIC_TIME, (uint64_t)ns);
}

static void send_gaps(const struct snapshot *snapshot)
{
    for (const struct thread_sums *sums = snapshot->threads; sums < snapshot->threads + snapshot->count; sums++) {
        send_unsampled(snapshot->sink, sums->identity, false,
                       sums->account.cpu * sums->cpu.unsampled_share * sums->wall.cpu_scale);
        send_unsampled(snapshot->sink, sums->identity, true, sums->account.wall * sums->wall.unsampled_share);
    }
}

static bool was_missed(const struct snapshot *snapshot, const struct thread_sums *sums)
{
    const struct account *account = &sums->account;
    double missed = account->cpu * sums->cpu.unsampled_share;
    bool never_sampled = account->running + account->system == 0 && missed > BRIEF_INTERVALS * snapshot->interval;
    return (account->masked || never_sampled) && missed > NOTEWORTHY_SHARE * snapshot->total_cpu;
}

static void note_missed_threads(const struct snapshot *snapshot, int signal)
{
    struct buffer text = {0};
    const struct thread_sums *named = NULL;
    size_t names = 0;
    for (const struct thread_sums *sums = snapshot->threads; sums < snapshot->threads + snapshot->count; sums++) {
        if (!was_missed(snapshot, sums) || (named && by_name(named, sums) == 0) || names++ >= MAX_NAMES_IN_NOTE)
            continue;
        buffer_printf(&text, "%s\"%s\"", named ? ", " : "No samples came from part of the time of thread ",
                      sums->description.name);
        named = sums;
    }
    buffer_printf(&text, "%s, which is under [unsampled]. A thread that blocks signals must leave SIG%s unblocked.",
                  names > MAX_NAMES_IN_NOTE ? " and others" : "", sigabbrev_np(signal));
    if (named && !text.failed)
        snapshot->sink->note(snapshot->sink, text.data);
    buffer_free(&text);
}

static void note_missed_ticks(const struct snapshot *snapshot)
{
    double missed = 0;
    for (const struct thread_sums *sums = snapshot->threads; sums < snapshot->threads + snapshot->count; sums++)
        missed += sums->account.masked ? 0 : sums->account.cpu * sums->cpu.unsampled_share;
    if (missed > BRIEF_INTERVALS * snapshot->interval && missed > NOTEWORTHY_SHARE * snapshot->total_cpu)
        snapshot->sink->note(snapshot->sink, "This engine samples only at the kernel's tick. A thread is [unsampled] "
                                             "if it runs between ticks, as it may when it or another task wakes in "
                                             "step with them. A higher hz can't help, but engine=perf does.");
}

static void send_unseen(const struct snapshot *snapshot, double unseen)
{
    /* The process's clock and the threads' are read a moment apart, so a little is always left over. */
    if (unseen < (double)NS_PER_MS || unseen < NOTEWORTHY_SHARE * snapshot->total_cpu)
        return;
    send_unsampled(snapshot->sink, THREAD_UNKNOWN, false, unseen);
    snapshot->sink->note(snapshot->sink, "Some CPU time is under [unsampled] with no thread's name. It went to threads "
                                         "as they exited, or to ones that pthread_create did not announce.");
}

void send_samples(const struct recording *recording, struct stack_table *table, int64_t unseen_cpu_ns,
                  struct raw_sink *sink)
{
    struct snapshot snapshot = {.sink = sink, .tick = (double)tick_ns};
    snapshot.wall = recording->settings->clock == PROF_CLOCK_WALL;
    snapshot.interval = (double)recording_interval(recording);
    if (!recording->engine->is_dense)
        snapshot.interval = fmax(snapshot.interval, snapshot.tick);

    /* Entries that are added from now on come before this one, and wait for the next snapshot. */
    const struct stack_entry *newest = stack_table_newest(table);
    if (add_up(&snapshot, newest)) {
        estimate_all(&snapshot);
        for (const struct stack_entry *entry = newest; entry; entry = entry->older)
            send_entry(&snapshot, entry);
        send_gaps(&snapshot);
        note_missed_threads(&snapshot, recording->signal);
        if (!recording->engine->is_dense)
            note_missed_ticks(&snapshot);
        send_unseen(&snapshot, (double)unseen_cpu_ns);
    } else {
        sink->note(sink, "The samples were lost, because memory ran out.");
    }
    free(snapshot.threads);
}
