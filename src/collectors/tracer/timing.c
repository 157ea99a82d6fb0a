#include "collectors/tracer/timing.h"

#include <sys/param.h>

#include "collectors/tracer/calibration.h"
#include "collectors/tracer/hook_state.h"
#include "runtime/random.h"

#define BLOCK_SEGMENTS 256
#define ROUGH_BLOCK_SEGMENTS 1024
#define EXACT_BLOCKS_AT_FIRST 16 /* so that a brief scope has no estimates in it */
#define MOST_ODDS 128
#define BLOCKS_PER_ODDS 32   /* a long run needs a smaller share of probes for the same precision */
#define DENSE_SEGMENT_NS 150 /* a block is dense if its segments, hooks included, are shorter on average */
#define ROUGH_LIMIT_NS 1000  /* more than a bare reading is likely to be out by */
#define GAP_LIMIT_NS (20 * NS_PER_US)
#define SYNC_INTERVAL_NS (2 * NS_PER_MS) /* keeps what the two clocks drift apart well under a gap */

struct tick_source tick_source;

/*
 * Returns the CPU clock's first reading. A thread is apt to lose the CPU as that system call returns, and so to run a
 * signal handler before it reads the counter. The two readings would not belong together then.
 */
static uint64_t synchronize(struct trace *trace)
{
    struct stopwatch *watch = &trace->watch;
    uint64_t stolen_at = trace->state->stolen_at, first_ns = own_cpu_ns();
    for (watch->synced_cpu_ns = first_ns;; watch->synced_cpu_ns = own_cpu_ns()) {
        watch->synced = ticks_fenced();
        if (trace->state->stolen_at == stolen_at)
            return first_ns;
        stolen_at = trace->state->stolen_at;
    }
}

/* What handlers have stolen since the last call. If one came after `until`, even during this call, it is left. */
static struct segment take_stolen(struct trace *trace, uint64_t until)
{
    struct segment repaid = trace->watch.repaid, stolen = trace->state->stolen;
    atomic_signal_fence(memory_order_seq_cst);
    if (trace->state->stolen_at > until)
        return (struct segment){0};
    trace->watch.repaid = stolen;
    return (struct segment){stolen.ticks - repaid.ticks, stolen.waiting_ticks - repaid.waiting_ticks};
}

/* The lengths are surer than how either is split. */
static struct segment without(struct segment whole, struct segment part)
{
    uint64_t left = ticks_between(part.ticks + part.waiting_ticks, whole.ticks + whole.waiting_ticks);
    uint64_t running = ticks_between(part.ticks, whole.ticks);
    return running < left ? (struct segment){running, left - running} : (struct segment){left, 0};
}

void stopwatch_start(struct trace *trace, uint64_t now)
{
    struct stopwatch *watch = &trace->watch;
    take_stolen(trace, now);
    if (watch->gap_limit == 0) {
        watch->gap_limit = ticks_of_ns(GAP_LIMIT_NS);
        watch->rough_limit = ticks_of_ns(ROUGH_LIMIT_NS);
        calibration_start(watch);
        watch->countdown = BLOCK_SEGMENTS;
        watch->random = now;
    }
    /* Epochs that follow each other closely share a reading. */
    if (watch->synced == 0 || now - watch->last > watch->gap_limit ||
        now - watch->synced > ticks_of_ns(SYNC_INTERVAL_NS))
        synchronize(trace);
    watch->pace = PACE_EXACT;
    watch->countdown = MIN(watch->countdown, BLOCK_SEGMENTS);
    watch->last = watch->hook_began = watch->began = now;
    watch->waited = 0;
}

/* Between the CPU clock's last reading and the segment there was no gap, so the thread was on the CPU. */
struct segment stopwatch_split(const struct stopwatch *watch, uint64_t now, uint64_t cpu_ns)
{
    uint64_t whole = ticks_between(watch->last, now);
    uint64_t used = ticks_of_ns(ticks_between(watch->synced_cpu_ns, cpu_ns));
    uint64_t running = ticks_between(ticks_between(watch->synced, watch->last), used);
    return running < whole ? (struct segment){running, whole - running} : (struct segment){whole, 0};
}

struct segment segment_since_baseline(const struct trace_buffer *buffer, const struct baseline_entry *counted,
                                      uint64_t now, uint64_t cpu_ns)
{
    uint64_t began = buffer->epoch_began;
    struct stopwatch since = {.last = began, .synced = began};
    if (counted && counted->cpu_ns <= cpu_ns)
        since.synced_cpu_ns = counted->cpu_ns;
    struct segment segment = stopwatch_split(&since, now, cpu_ns);
    if (!counted) /* it is younger than the epoch, by how much nobody knows */
        segment.waiting_ticks = 0;
    return segment;
}

/* For a stretch from `since` to `now` that is long enough to hold time off the CPU. */
static struct segment split_and_synchronize(struct trace *trace, uint64_t since, uint64_t now)
{
    const struct stopwatch *watch = &trace->watch;
    struct stopwatch before = {.last = since, .synced = watch->synced, .synced_cpu_ns = watch->synced_cpu_ns};
    struct segment segment = stopwatch_split(&before, now, synchronize(trace));
    trace->watch.waited += segment.waiting_ticks;
    return segment;
}

struct segment stopwatch_lap(struct trace *trace, uint64_t now)
{
    struct stopwatch *watch = &trace->watch;
    struct segment segment = {.ticks = ticks_between(watch->last, now)};
    watch->hook_began = watch->last + segment.ticks; /* a signal handler may have run hooks since `now` */
    struct segment stolen = take_stolen(trace, now);
    if (segment.ticks > watch->gap_limit)
        segment = split_and_synchronize(trace, watch->last, now);
    return without(segment, stolen);
}

static uint32_t block_segments(enum pace pace)
{
    return pace == PACE_ROUGH ? ROUGH_BLOCK_SEGMENTS : BLOCK_SEGMENTS;
}

static void begin_block(struct trace *trace, bool may_be_rough)
{
    struct stopwatch *watch = &trace->watch;
    uint64_t now = watch->last;
    bool is_dense = now - watch->block_began < ticks_of_ns((uint64_t)block_segments(watch->pace) * DENSE_SEGMENT_NS);
    watch->block_began = now;
    if (now > watch->synced + ticks_of_ns(SYNC_INTERVAL_NS))
        synchronize(trace);
    if (watch->pace != PACE_ROUGH && watch->calibration.due == 0) /* while the slow path is warm */
        watch->calibration.due = watch->pace == PACE_PROBE ? ROUNDS_AFTER_PROBE : 1;
    watch->odds = MIN(LEAST_ODDS + watch->blocks / BLOCKS_PER_ODDS, MOST_ODDS);
    if (++watch->blocks < EXACT_BLOCKS_AT_FIRST || !is_dense || !may_be_rough || !ticks_come_from_counter())
        watch->pace = PACE_EXACT;
    else
        watch->pace = random_below(&watch->random, watch->odds) == 0 ? PACE_PROBE : PACE_ROUGH;
    watch->countdown = block_segments(watch->pace);
}

static void add_probe(const struct stopwatch *watch, struct trace_node *node, int64_t fine)
{
    node->probe_count += watch->odds;
    node->probe_fine += fine * (int64_t)watch->odds;
    if (node->latency && node->rough_count > 0)
        node->rough_cost_fine = (int64_t)((node->rough_ticks << FINE_BITS) / node->rough_count) -
                                node->probe_fine / (int64_t)node->probe_count;
}

void stopwatch_charge(struct trace *trace, struct trace_node *node, struct segment segment, bool may_be_rough)
{
    struct stopwatch *watch = &trace->watch;
    bool is_short = segment.ticks <= watch->rough_limit;
    int64_t fine = ((int64_t)segment.ticks << FINE_BITS) - watch->hook_fine;
    node->waiting_ticks += segment.waiting_ticks;
    if (is_short && watch->pace == PACE_ROUGH) {
        node->rough_count++;
        node->rough_ticks += segment.ticks;
    } else {
        node->exact_fine += fine;
        watch->overhead_fine += watch->hook_fine;
    }
    if (is_short && watch->pace == PACE_PROBE)
        add_probe(watch, node, fine);
    if (--watch->countdown == 0)
        begin_block(trace, may_be_rough);
}

void stopwatch_recover(struct trace *trace)
{
    struct stopwatch *watch = &trace->watch;
    struct segment stolen = take_stolen(trace, watch->last);
    struct segment hook = without(split_and_synchronize(trace, watch->hook_began, watch->last), stolen);
    watch->overhead_fine += (int64_t)hook.ticks << FINE_BITS;
    trace->top->node->waiting_ticks += hook.waiting_ticks;
    /* The reading itself is brief, unless the thread has lost the CPU there too. */
    struct segment reading = {.waiting_ticks = ticks_between(watch->last, watch->synced)};
    watch->waited += reading.waiting_ticks;
    reading = without(reading, take_stolen(trace, watch->synced));
    if (reading.waiting_ticks > watch->gap_limit)
        trace->top->node->waiting_ticks += reading.waiting_ticks;
    watch->last = watch->synced;
}
