#include "collectors/heap/snapshot.h"

#include <stdlib.h>

#include "base/array.h"
#include "collectors/heap/install.h"
#include "collectors/heap/sampling.h"
#include "collectors/stacks.h"
#include "runtime/arena.h"
#include "runtime/labels/labels.h"
#include "runtime/pages.h"

/* In both of a period's tables. */
#define FOR_EACH_ENTRY(entry, period)                                                                             \
    for (int is_carried = 0; is_carried <= ((period)->carried != NULL); is_carried++)                             \
        for (struct stack_entry * (entry) = stack_table_newest(is_carried ? (period)->carried : (period)->table); \
             (entry); (entry) = (entry)->older)

static struct stack_table *table_create(size_t max_memory)
{
    return stack_table_create_with_prefix(max_memory, sizeof(struct heap_prefix));
}

struct heap_period *period_create(size_t max_memory, uint32_t kind)
{
    struct heap_period *period = malloc(sizeof *period);
    struct stack_table *table = period ? table_create(max_memory) : NULL;
    if (!table) {
        free(period);
        return NULL;
    }
    *period = (struct heap_period){.table = table, .kind = kind, .peak.unix_ns = clock_ns(CLOCK_REALTIME)};
    return period;
}

void period_unmap(struct heap_period *period)
{
    if (!period)
        return;
    stack_table_destroy(period->table);
    stack_table_destroy(period->carried);
    for (size_t slot = 0; slot < RCU_READER_SLOTS; slot++)
        pages_unmap(period->trails[slot], PERIOD_TRAILS * sizeof(struct trail));
}

void period_destroy(struct heap_period *period)
{
    period_unmap(period);
    free(period);
}

/* Returns the weight of the block's bytes. */
static uint64_t add_live(struct stack_entry *sum, struct live_block block, uint64_t interval)
{
    struct weight weight = sampling_weight(block.size, interval);
    sum->values[LIVE_BYTES] += weight.bytes << block.thinning;
    sum->values[LIVE_BLOCKS] += weight.blocks << block.thinning;
    return weight.bytes << block.thinning;
}

static struct stack_entry *settle_block(struct live_block block, void *argument)
{
    struct heap_recording *recording = argument;
    uint64_t weight = add_live(block.entry, block, recording->interval);
    heap_change_level(recording, recording->period, block.entry, -(int64_t)weight, false);
    return NULL;
}

void heap_settle(struct heap_recording *recording)
{
    live_table_empty(recording->live, settle_block, recording);
}

/* ---- Reading. It comes before any naming, which takes long enough for the heap to move. ---- */

struct snapshot {
    struct heap_recording *recording;
    struct heap_period *period; /* the one that is sent */
    struct heap_period *next;   /* NULL unless that has ended */
    struct stack_table *sums;   /* of the live blocks, by stack. It is what `next` carries */
    bool is_reset;
    uint64_t peak_bytes, peak_unix_ns;
};

static struct stack_entry *find_sum(const struct snapshot *snapshot, const struct stack_entry *entry)
{
    identity_keep(entry->key.thread);
    labels_keep(entry->key.labels);
    return find_same_stack(snapshot->sums, snapshot->next ? snapshot->next->kind : 0, entry);
}

/* A block of the period that has ended then refers to its sum, which lets that period's tables be freed whole. */
static struct stack_entry *tally_block(struct live_block block, void *argument)
{
    const struct snapshot *snapshot = argument;
    struct stack_entry *sum = find_sum(snapshot, block.entry);
    add_live(sum, block, snapshot->recording->interval);
    return snapshot->next && block.entry->key.kind != snapshot->next->kind ? sum : block.entry;
}

static void read_peak(struct snapshot *snapshot)
{
    struct peak *peak = &snapshot->period->peak;
    peak_raise(peak, peak->level);
    snapshot->peak_unix_ns = peak->unix_ns;
    FOR_EACH_ENTRY(entry, snapshot->period) {
        struct heap_prefix *prefix = prefix_of(entry);
        int64_t level = prefix->carried_level + peak_level_of(peak, &prefix->share);
        prefix->peak_bytes = level > 0 ? weight_rounded((uint64_t)level, WEIGHT_BYTE_BITS) : 0;
        snapshot->peak_bytes += prefix->peak_bytes;
    }
}

static void carry_levels(const struct snapshot *snapshot)
{
    FOR_EACH_ENTRY(entry, snapshot->period) {
        int64_t level = prefix_of(entry)->carried_level + peak_share_level(&prefix_of(entry)->share);
        if (level > 0)
            prefix_of(find_sum(snapshot, entry))->carried_level += level;
    }
}

/* ---- Sending ---- */

static void send_table(struct raw_sink *sink, struct caller_snapshot stacks, size_t value, prof_metric metric)
{
    unsigned bits = value == ALLOCATED_BYTES || value == LIVE_BYTES ? WEIGHT_BYTE_BITS : WEIGHT_BLOCK_BITS;
    for (struct stack_entry *entry = stacks.table ? stack_table_newest(stacks.table) : NULL; entry;
         entry = entry->older)
        send_value(sink, entry, &(raw_node){RAW_ROOT}, metric,
                   weight_rounded(snapshot_value(stacks, &entry->values[value]), bits));
}

static void send_allocated(const struct snapshot *snapshot, struct raw_sink *sink)
{
    struct heap_recording *recording = snapshot->recording;
    struct caller_snapshot stacks = {.table = snapshot->period->table, .is_reset = snapshot->is_reset};
    bool is_exact = recording->sees_everything && !has_overflowed(stacks.table, ALLOCATED_BLOCKS);
    sink->declare(sink, PROF_METRIC_ALLOC_BYTES, is_exact);
    sink->declare(sink, PROF_METRIC_ALLOC_COUNT, is_exact);
    send_table(sink, stacks, ALLOCATED_BYTES, PROF_METRIC_ALLOC_BYTES);
    send_table(sink, stacks, ALLOCATED_BLOCKS, PROF_METRIC_ALLOC_COUNT);
    if (recording->interval != SAMPLE_EVERYTHING && snapshot_value(stacks, &recording->samples) < ENOUGH_SAMPLES)
        sink->note_on(sink, NOTE_HEAP_SAMPLES,
                      "The heap figures rest on fewer than 100 samples, and are rough; lower heap_interval, or set "
                      "it to 1 to record every allocation.");
}

static bool knows_every_block(const struct heap_recording *recording)
{
    return recording->sees_everything && !live_table_is_thinned(recording->live);
}

static void send_live(const struct snapshot *snapshot, struct raw_sink *sink)
{
    /* The last two hold what was settled. */
    struct stack_table *tables[] = {snapshot->sums, snapshot->period->table, snapshot->period->carried};
    for (size_t index = 0; index < ARRAY_LENGTH(tables) && tables[index]; index++) {
        bool is_exact = knows_every_block(snapshot->recording) && !has_overflowed(tables[index], LIVE_BLOCKS);
        sink->declare(sink, PROF_METRIC_LIVE_BYTES, is_exact);
        sink->declare(sink, PROF_METRIC_LIVE_COUNT, is_exact);
        /* The sums may be carried into the next period, and must then start from nothing. */
        struct caller_snapshot stacks = {.table = tables[index], .is_reset = index == 0};
        send_table(sink, stacks, LIVE_BYTES, PROF_METRIC_LIVE_BYTES);
        send_table(sink, stacks, LIVE_BLOCKS, PROF_METRIC_LIVE_COUNT);
    }
    if (live_table_is_thinned(snapshot->recording->live))
        sink->note_on(sink, NOTE_LIVE_HEAP,
                      "There were more live blocks than max_memory had room for, so the live figures and the peak are "
                      "estimated from a part of them; raise max_memory or heap_interval.");
}

static void send_peak(const struct snapshot *snapshot, struct raw_sink *sink)
{
    bool is_exact = knows_every_block(snapshot->recording);
    FOR_EACH_ENTRY(entry, snapshot->period)
        is_exact &= entry->frames[0] != CODE_OVERFLOW || !prefix_of(entry)->peak_bytes;
    sink->declare(sink, PROF_METRIC_PEAK_BYTES, is_exact);
    if (!sink->declare_peak(sink, snapshot->peak_bytes, snapshot->peak_unix_ns))
        return;
    FOR_EACH_ENTRY(entry, snapshot->period)
        send_value(sink, entry, &(raw_node){RAW_ROOT}, PROF_METRIC_PEAK_BYTES, prefix_of(entry)->peak_bytes);
}

static void send_temporaries(const struct snapshot *snapshot, struct raw_sink *sink)
{
    struct stack_table *tables[] = {snapshot->period->table, snapshot->period->carried};
    for (size_t index = 0; index < ARRAY_LENGTH(tables) && tables[index]; index++) {
        sink->declare(sink, PROF_METRIC_TEMPORARY_COUNT,
                      knows_every_block(snapshot->recording) && !has_overflowed(tables[index], TEMPORARY_BLOCKS));
        send_table(sink, (struct caller_snapshot){.table = tables[index], .is_reset = snapshot->is_reset},
                   TEMPORARY_BLOCKS, PROF_METRIC_TEMPORARY_COUNT);
    }
}

static void send_all(const struct snapshot *snapshot, struct raw_sink *sink)
{
    struct heap_recording *recording = snapshot->recording;
    sink->heap_interval = recording->interval;
    if (sink->passes > 1)
        sink->note_on(sink, NOTE_LIVE_HEAP,
                      "The live figures add up what each pass left allocated as it ended, even if it was freed "
                      "later, and the peak is that of the highest pass. To find a leak, put one scope around all the "
                      "passes.");
    recording->sees_everything = !heap_hooks_note_unseen(sink) && recording->interval == SAMPLE_EVERYTHING;
    FOR_EACH_ENTRY(entry, snapshot->period)
        sink->expect(sink, entry->frames, entry->depth);
    send_allocated(snapshot, sink);
    if (snapshot->sums)
        send_live(snapshot, sink);
    else
        sink->note_on(sink, NOTE_LOST, "The live heap is missing, because there was no memory to add it up.");
    send_peak(snapshot, sink);
    send_temporaries(snapshot, sink);
    if (recording->peak_is_overdue)
        sink->note_on(sink, NOTE_LOST,
                      "The heap's peak may be an earlier period's, because there was no memory to start afresh.");
}

void heap_snapshot(void *argument, struct raw_sink *sink, bool reset)
{
    struct heap_recording *recording = argument;
    struct snapshot snapshot = {.recording = recording, .period = recording->period, .is_reset = reset};
    snapshot.sums = table_create(arena_bytes_in_use() + recording->log.max_memory);
    if (reset && snapshot.sums)
        snapshot.next = period_create(recording->log.max_memory, (snapshot.period->kind + 1) % STACK_KINDS);
    bool is_ours = false;
    if (snapshot.next) {
        snapshot.next->carried = snapshot.sums;
        recording->period = snapshot.next;
        is_ours = rcu_synchronize(&heap_rcu);
        carry_levels(&snapshot);
    }
    read_peak(&snapshot);
    if (snapshot.sums)
        live_table_visit(recording->live, tally_block, &snapshot);
    if (recording->curves)
        curves_send(recording->curves, sink, reset);
    send_all(&snapshot, sink);
    recording->peak_is_overdue = reset ? !snapshot.next : recording->peak_is_overdue;
    if (!snapshot.next)
        stack_table_destroy(snapshot.sums);
    else if (is_ours && rcu_synchronize(&heap_rcu)) /* a free may have read its block's entry before the move */
        period_destroy(snapshot.period);
}
