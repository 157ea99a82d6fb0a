#include "collectors/tracer/timing.h"

#include "runtime/random.h"

#define BLOCK_SEGMENTS 256
#define EXACT_BLOCKS_AT_FIRST 16 /* so that a brief scope has no estimates in it */
#define PROBE_ODDS 64
#define DENSE_SEGMENT_NS 150 /* a block is dense if its segments, hooks included, are shorter on average */
#define ROUGH_LIMIT_NS 1000  /* more than a bare reading is likely to be out by */
#define GAP_LIMIT_NS (20 * NS_PER_US)
#define SYNC_INTERVAL_NS (2 * NS_PER_MS) /* keeps what the two clocks drift apart well under a gap */
#define CALIBRATION_SEGMENTS 16
#define CALIBRATION_MEMORY 8 /* in blocks */

static int64_t first_hook_fine;

struct calibration {
    uint64_t last;
    uint64_t ticks;
};

/* A hook with nothing to do but read the clock. */
static void empty_hook(struct calibration *calibration)
{
    calibration->ticks = ticks_fenced() - calibration->last;
    calibration->last = ticks_fenced();
}

/* The mean length of a segment with no work in it, or `otherwise` if interrupts spoil them all. */
static int64_t measure_hook(int64_t otherwise)
{
    void (*volatile hook)(struct calibration *) = empty_hook;
    struct calibration calibration = {0};
    uint64_t limit = ticks_of_ns(ROUGH_LIMIT_NS / 4) + 2 * ((uint64_t)otherwise >> FINE_BITS) + 1;
    uint64_t lengths[CALIBRATION_SEGMENTS], sum = 0, count = 0;
    hook(&calibration);
    hook(&calibration);
    for (size_t index = 0; index < CALIBRATION_SEGMENTS; index++) {
        hook(&calibration);
        lengths[index] = calibration.ticks;
    }
    for (size_t index = 0; index < CALIBRATION_SEGMENTS; index++) {
        sum += lengths[index] <= limit ? lengths[index] : 0;
        count += lengths[index] <= limit;
    }
    return count ? (int64_t)((sum << FINE_BITS) / count) : otherwise;
}

static void calibrate(int64_t *hook_fine)
{
    *hook_fine += (measure_hook(*hook_fine) - *hook_fine) / CALIBRATION_MEMORY;
}

void stopwatch_prepare(void)
{
    ticks_measure_rate();
    if (first_hook_fine != 0)
        return;
    /* A clock that needs a system call is slower than any limit that suits the counter. */
    int64_t hook_fine = measure_hook((int64_t)ticks_of_ns(ROUGH_LIMIT_NS) << FINE_BITS);
    for (int round = 0; round < 4 * CALIBRATION_MEMORY; round++)
        calibrate(&hook_fine);
    first_hook_fine = hook_fine;
}

static void synchronize(struct stopwatch *watch, uint64_t cpu_ns)
{
    watch->synced_cpu_ns = cpu_ns;
    watch->synced = ticks_fenced();
}

void stopwatch_start(struct stopwatch *watch, uint64_t now)
{
    if (watch->gap_limit == 0) {
        watch->gap_limit = ticks_of_ns(GAP_LIMIT_NS);
        watch->rough_limit = ticks_of_ns(ROUGH_LIMIT_NS);
        watch->hook_fine = first_hook_fine;
        watch->countdown = BLOCK_SEGMENTS;
        watch->random = now;
    }
    /* Passes that follow each other closely share a reading. */
    if (watch->synced == 0 || now - watch->last > watch->gap_limit || now - watch->synced > ticks_of_ns(SYNC_INTERVAL_NS))
        synchronize(watch, own_cpu_ns());
    watch->pace = PACE_EXACT;
    watch->last = now;
}

/* Between the CPU clock's last reading and the segment there was no gap, so the thread was on the CPU. */
struct segment stopwatch_split(const struct stopwatch *watch, uint64_t now, uint64_t cpu_ns)
{
    uint64_t whole = ticks_between(watch->last, now);
    uint64_t used = ticks_of_ns(ticks_between(watch->synced_cpu_ns, cpu_ns));
    uint64_t running = ticks_between(ticks_between(watch->synced, watch->last), used);
    return running < whole ? (struct segment){running, whole - running} : (struct segment){whole, 0};
}

struct segment segment_since_census(const struct ledger *ledger, const struct census_entry *counted, uint64_t now,
                                    uint64_t cpu_ns)
{
    uint64_t began = ledger->pass_began;
    struct stopwatch since = {.last = began, .synced = began};
    if (counted && counted->cpu_ns <= cpu_ns)
        since.synced_cpu_ns = counted->cpu_ns;
    struct segment segment = stopwatch_split(&since, now, cpu_ns);
    if (!counted) /* it is younger than the pass, by how much nobody knows */
        segment.waiting_ticks = 0;
    return segment;
}

struct segment stopwatch_lap(struct stopwatch *watch, uint64_t now, uint64_t stolen_ticks)
{
    struct segment segment = {.ticks = ticks_between(watch->last, now)};
    if (segment.ticks > watch->gap_limit) {
        uint64_t cpu_ns = own_cpu_ns();
        segment = stopwatch_split(watch, now, cpu_ns);
        synchronize(watch, cpu_ns);
    }
    segment.ticks = ticks_between(stolen_ticks, segment.ticks);
    return segment;
}

static void begin_block(struct stopwatch *watch, bool may_be_rough)
{
    uint64_t now = watch->last;
    bool is_dense = now - watch->block_began < ticks_of_ns(BLOCK_SEGMENTS * DENSE_SEGMENT_NS);
    watch->block_began = now;
    watch->countdown = BLOCK_SEGMENTS;
    if (now > watch->synced + ticks_of_ns(SYNC_INTERVAL_NS))
        synchronize(watch, own_cpu_ns());
    if (++watch->blocks < EXACT_BLOCKS_AT_FIRST || !is_dense || !may_be_rough || !tick_source.is_counter)
        watch->pace = PACE_EXACT;
    else
        watch->pace = random_below(&watch->random, PROBE_ODDS) == 0 ? PACE_PROBE : PACE_ROUGH;
    /* The cost moves with the processor's speed and its other load, so it is measured where it is used. */
    if (watch->pace != PACE_ROUGH)
        calibrate(&watch->hook_fine);
}

void stopwatch_charge(struct stopwatch *watch, struct trace_node *node, struct segment segment, bool may_be_rough)
{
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
    if (is_short && watch->pace == PACE_PROBE) {
        node->probe_count++;
        node->probe_fine += fine;
    }
    if (--watch->countdown == 0)
        begin_block(watch, may_be_rough);
}

void stopwatch_recover(struct trace *trace, uint64_t hook_began)
{
    struct stopwatch *watch = &trace->watch;
    uint64_t cpu_ns = own_cpu_ns(), now = watch->last;
    watch->last = hook_began;
    struct segment hook = stopwatch_split(watch, now, cpu_ns);
    watch->overhead_fine += (int64_t)hook.ticks << FINE_BITS;
    trace->top->node->waiting_ticks += hook.waiting_ticks;
    synchronize(watch, cpu_ns);
    watch->last = watch->synced;
}
