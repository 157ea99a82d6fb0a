#include "collectors/sampler/snapshot.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "collectors/sampler/engine.h"
#include "collectors/stacks.h"

static struct thread_sums *sums_of(struct snapshot *snapshot, uint32_t identity)
{
    if (snapshot->places[identity] == 0) {
        if (!ARRAY_RESERVE(snapshot->threads, snapshot->capacity, snapshot->count + 1))
            return NULL;
        snapshot->threads[snapshot->count++] = (struct thread_sums){identity, thread_describe(identity), .wall = {0}};
        snapshot->places[identity] = (uint16_t)snapshot->count;
    }
    return &snapshot->threads[snapshot->places[identity] - 1];
}

static void add_entry(struct account *account, const struct stack_entry *entry)
{
    double weight = (double)entry->values[VALUE_WEIGHT_NS];
    if (entry->key.kind != THREAD_TOTALS)
        account->queued += (double)entry->values[VALUE_QUEUED_NS];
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
        account->run_delay += (double)entry->values[TOTAL_RUN_DELAY_NS];
        account->has_ring = entry->values[TOTAL_SPANS] & SPAN_RING;
        account->masked = (entry->values[TOTAL_SPANS] & SPAN_MASKED) && !account->has_ring;
        account->in_lockstep = entry->values[TOTAL_SPANS] & SPAN_LOCKSTEP;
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

/* Threads of one kind have the same name, and were started with the same function. */
static int by_kind(const void *left, const void *right)
{
    const struct thread_description *one = &((const struct thread_sums *)left)->description,
                                    *other = &((const struct thread_sums *)right)->description;
    int order = strcmp(one->name, other->name);
    return order ? order : (one->routine > other->routine) - (one->routine < other->routine);
}

static bool ran_briefly(const struct snapshot *snapshot, const struct thread_sums *sums)
{
    double threads = thread_identity_is_single(sums->identity) ? 1 : sums->account.spans;
    return sums->account.cpu < threads * BRIEF_INTERVALS * snapshot->interval && !sums->account.masked;
}

static bool lived_briefly(const struct snapshot *snapshot, const struct account *account)
{
    return account->wall < BRIEF_INTERVALS * snapshot->interval;
}

static void estimate_kind(const struct snapshot *snapshot, struct thread_sums *first, struct thread_sums *end)
{
    struct account cpu_pool = {0}, wall_pool = {0};
    for (const struct thread_sums *sums = first; sums < end; sums++) {
        if (ran_briefly(snapshot, sums))
            account_add(&cpu_pool, &sums->account);
        if (lived_briefly(snapshot, &sums->account))
            account_add(&wall_pool, &sums->account);
    }
    for (struct thread_sums *sums = first; sums < end; sums++) {
        const struct account *own = &sums->account;
        sums->cpu = ran_briefly(snapshot, sums) ? estimate_pool_cpu(&cpu_pool, snapshot->interval, snapshot->tick)
                                                : estimate_cpu(own, snapshot->interval, snapshot->tick);
        if (snapshot->recorded->recording->settings->clock == PROF_CLOCK_WALL)
            sums->wall =
                estimate_wall(lived_briefly(snapshot, own) ? &wall_pool : own, snapshot->recorded->has_run_delay);
    }
}

static void estimate_all(struct snapshot *snapshot)
{
    struct thread_sums *threads = snapshot->threads;
    if (snapshot->count > 1)
        qsort(threads, snapshot->count, sizeof *threads, by_kind);
    for (size_t first = 0, index = 0; index < snapshot->count; index++) {
        snapshot->places[threads[index].identity] = (uint16_t)(index + 1);
        account_add(&snapshot->total, &threads[index].account);
        if (index + 1 == snapshot->count || by_kind(&threads[index], &threads[index + 1]) != 0) {
            estimate_kind(snapshot, &threads[first], &threads[index + 1]);
            first = index + 1;
        }
    }
}

/* ---- Sending ---- */

static double scale_of(const struct thread_sums *sums, enum sample_kind kind)
{
    if (kind == SAMPLE_WAITING)
        return sums->wall.waiting_scale;
    return kind == SAMPLE_SYSTEM ? sums->cpu.system_scale : sums->cpu.running_scale;
}

static void send_entry(const struct snapshot *snapshot, const struct stack_entry *entry)
{
    uint64_t samples = entry->values[VALUE_SAMPLES];
    if (entry->key.kind == THREAD_TOTALS || samples == 0)
        return;
    const struct thread_sums *sums = &snapshot->threads[snapshot->places[entry->key.thread] - 1];
    bool is_wait = entry->key.kind == SAMPLE_WAITING;
    double scale = scale_of(sums, entry->key.kind), time = (double)entry->values[VALUE_WEIGHT_NS] * scale;
    double queued = (double)entry->values[VALUE_QUEUED_NS] * sums->wall.queued_scale +
                    (is_wait ? 0 : time * sums->wall.queued_per_cpu);
    struct raw_sink *sink = snapshot->sink;
    if (entry->frames[0] == CODE_OVERHEAD) {
        sink->overhead_ns += (uint64_t)llround(time + queued);
        return;
    }
    raw_node node = send_stack(sink, entry);
    struct raw_context context = {entry->key.thread, entry->key.labels, is_wait ? STATE_WAITING : STATE_RUNNING};
    double squares = (double)entry->values[VALUE_SQUARED_US] * pow(scale * NS_PER_US, 2);
    sink->add_samples(sink, node, context, samples, (uint64_t)llround(time), squares);
    /* The same samples placed the queueing, and are not counted twice. */
    context.state = STATE_QUEUED;
    if (queued >= 1)
        sink->add_samples(sink, node, context, 0, (uint64_t)llround(queued), queued * queued / (double)samples);
}

static void send_unsampled(struct raw_sink *sink, uint32_t identity, enum run_state state, double ns)
{
    if (ns >= 1)
        sink->add(sink, sink->instruction(sink, RAW_ROOT, CODE_UNSAMPLED),
                  (struct raw_context){.thread = identity, .state = state}, PROF_METRIC_TIME, (uint64_t)ns);
}

static void send_gaps(struct snapshot *snapshot)
{
    struct raw_sink *sink = snapshot->sink;
    FOR_EACH_THREAD_SUMS(sums, snapshot) {
        double cpu = sums->account.cpu * sums->cpu.unsampled_share;
        send_unsampled(sink, sums->identity, STATE_RUNNING, cpu);
        send_unsampled(sink, sums->identity, STATE_QUEUED, cpu * sums->wall.queued_per_cpu);
        send_unsampled(sink, sums->identity, STATE_WAITING, sums->account.wall * sums->wall.unsampled_share);
    }
    /* The process's clock and the threads' are read a moment apart, so a little is always left over. */
    double unseen = (double)snapshot->recorded->unseen_cpu_ns;
    if (unseen >= (double)NS_PER_MS && unseen >= NOTEWORTHY_SHARE * snapshot->total.cpu)
        snapshot->unseen_cpu = unseen;
    send_unsampled(sink, THREAD_UNKNOWN, STATE_RUNNING, snapshot->unseen_cpu);
}

static void name_engine(const struct snapshot *snapshot)
{
    const struct recorded *recorded = snapshot->recorded;
    struct raw_sink *sink = snapshot->sink;
    sink->engine = recorded->engine->name;
    if (recorded->engine->is_silent)
        sink->engine_reason = "without signals, since the program handles them all";
    else if (recorded->recording->engine_reason)
        sink->engine_reason = recorded->recording->engine_reason;
    else if (snapshot->total.in_lockstep)
        sink->engine_reason = "and perf events for threads in step with the kernel's tick";
    else if (snapshot->total.has_ring)
        sink->engine_reason = "and perf events without signals for threads that they can't reach";
}

void send_samples(const struct recorded *recorded, struct raw_sink *sink)
{
    struct snapshot snapshot = {.recorded = recorded, .sink = sink, .tick = (double)tick_ns};
    snapshot.interval = (double)recording_interval(recorded->recording);
    if (!recorded->engine->is_dense)
        snapshot.interval = fmax(snapshot.interval, snapshot.tick);

    /* Entries that are added from now on come before this one, and wait for the next snapshot. */
    const struct stack_entry *newest = stack_table_newest(recorded->table);
    if (add_up(&snapshot, newest)) {
        estimate_all(&snapshot);
        announce_stacks(sink, newest);
        for (const struct stack_entry *entry = newest; entry; entry = entry->older)
            send_entry(&snapshot, entry);
        send_gaps(&snapshot);
        send_notes(&snapshot);
    } else {
        sink->note_on(sink, NOTE_LOST, "The samples were lost, because memory ran out.");
    }
    name_engine(&snapshot);
    free(snapshot.threads);
}
