/* The heap collector: bytes and blocks allocated, and those still live, by stack. */
#include <stdlib.h>

#include "base/array.h"
#include "base/error.h"
#include "collectors/heap/install.h"
#include "collectors/heap/recording.h"
#include "collectors/heap/sampling.h"
#include "collectors/stacks.h"
#include "runtime/arena.h"
#include "runtime/labels/labels.h"

static bool is_wanted(const struct collector_settings *settings)
{
    return settings->collect & PROF_COLLECT_HEAP;
}

static void destroy(struct heap_recording *recording)
{
    live_table_destroy(recording->live);
    stack_table_destroy(recording->carried);
    stack_table_destroy(recording->log.table);
    free(recording);
}

static prof_status open_recording(const struct collector_settings *settings, void **opened)
{
    prof_status status = heap_hooks_install(settings->heap_interval);
    if (status != PROF_OK)
        return status;
    struct heap_recording *recording = calloc(1, sizeof *recording);
    if (!recording)
        return fail_no_memory();
    recording->interval = settings->heap_interval;
    recording->live = live_table_create(settings->max_memory, settings->heap_interval == SAMPLE_EVERYTHING);
    /* Stacks give way first: a lost stack leaves the totals exact, and a lost block does not. */
    if (!recording->live || caller_log_open(&recording->log, settings, settings->max_memory / 4 * 3) != PROF_OK) {
        destroy(recording);
        return fail_no_memory();
    }
    *opened = recording;
    return PROF_OK;
}

static void resume_recording(void *argument, bool new_pass)
{
    struct heap_recording *recording = argument;
    if (new_pass) {
        recording->next = heap_recordings;
        heap_recordings = recording;
    }
    caller_log_resume(&recording->log, new_pass);
    heap_rcu.target = recording;
    sampling_set_interval(recording->interval);
}

static void pause_recording(void *recording)
{
    (void)recording;
    sampling_set_interval(SAMPLE_NOTHING);
    heap_rcu.target = NULL;
}

/* False if a hook is stuck, and may still be using the recording. */
static bool withdraw(struct heap_recording *recording)
{
    _Atomic(struct heap_recording *) *link = &heap_recordings;
    while (*link && *link != recording)
        link = &(*link)->next;
    if (*link)
        *link = recording->next;
    return rcu_synchronize(&heap_rcu);
}

static void add_live(struct stack_entry *sum, struct live_block block, uint64_t interval)
{
    struct weight weight = sampling_weight(block.size, interval);
    sum->values[LIVE_BYTES] += weight.bytes << block.thinning;
    sum->values[LIVE_BLOCKS] += weight.blocks << block.thinning;
}

static struct stack_entry *settle_block(struct live_block block, void *recording)
{
    add_live(block.entry, block, ((const struct heap_recording *)recording)->interval);
    return NULL;
}

/* What is live now stays so in the profile, whatever is freed before it is written. */
static void end_pass(void *argument)
{
    struct heap_recording *recording = argument;
    if (withdraw(recording))
        live_table_empty(recording->live, settle_block, recording);
}

static void close_recording(void *recording)
{
    if (withdraw(recording))
        destroy(recording);
}

static void abandon_recording(void *argument)
{
    struct heap_recording *recording = argument;
    sampling_set_interval(SAMPLE_NOTHING);
    rcu_after_fork(&heap_rcu);
    heap_recordings = NULL;
    live_table_abandon(recording->live);
    recording->live = NULL;
    destroy(recording);
}

/* ---- Snapshots ---- */

struct tally {
    uint64_t interval;
    struct stack_table *table; /* receives the stacks of the live blocks, and their sums */
    bool moves;                /* the blocks then refer to it, and no longer to the tables before */
};

static struct stack_entry *tally_block(struct live_block block, void *context)
{
    const struct tally *tally = context;
    struct stack_entry *sum = stack_table_find(tally->table, block.entry->key, block.entry->frames, block.entry->depth);
    add_live(sum, block, tally->interval);
    identity_keep(block.entry->key.thread);
    labels_keep(block.entry->key.labels);
    return tally->moves ? sum : block.entry;
}

static uint64_t whole(uint64_t weight, unsigned fraction_bits)
{
    return (weight + (UINT64_C(1) << (fraction_bits - 1))) >> fraction_bits;
}

static void send_table(struct raw_sink *sink, struct caller_snapshot stacks, size_t bytes_value,
                       prof_metric bytes_metric, prof_metric blocks_metric)
{
    announce_stacks(sink, stack_table_newest(stacks.table));
    for (struct stack_entry *entry = stack_table_newest(stacks.table); entry; entry = entry->older) {
        raw_node node = RAW_ROOT;
        send_value(sink, entry, &node, bytes_metric,
                   whole(snapshot_value(stacks, &entry->values[bytes_value]), WEIGHT_BYTE_BITS));
        send_value(sink, entry, &node, blocks_metric,
                   whole(snapshot_value(stacks, &entry->values[bytes_value + 1]), WEIGHT_BLOCK_BITS));
    }
}

static void send_allocated(struct heap_recording *recording, struct raw_sink *sink, struct caller_snapshot stacks)
{
    bool is_exact = recording->sees_everything && !has_overflowed(stacks.table, ALLOCATED_BLOCKS);
    sink->declare(sink, PROF_METRIC_ALLOC_BYTES, is_exact);
    sink->declare(sink, PROF_METRIC_ALLOC_COUNT, is_exact);
    send_table(sink, stacks, ALLOCATED_BYTES, PROF_METRIC_ALLOC_BYTES, PROF_METRIC_ALLOC_COUNT);
    if (recording->interval != SAMPLE_EVERYTHING && snapshot_value(stacks, &recording->samples) < ENOUGH_SAMPLES)
        sink->note_on(sink, NOTE_HEAP_SAMPLES,
                      "The heap figures rest on fewer than 100 samples, and are rough; lower heap_interval, or set "
                      "it to 1 to record every allocation.");
}

static void send_live(struct heap_recording *recording, struct raw_sink *sink, struct stack_table *sums,
                      struct caller_snapshot stacks)
{
    struct stack_table *tables[] = {sums, stacks.table, recording->carried}; /* the last two hold what was settled */
    bool is_thinned = live_table_is_thinned(recording->live);
    bool is_exact = recording->sees_everything && !is_thinned;
    for (size_t index = 0; index < ARRAY_LENGTH(tables) && tables[index]; index++) {
        bool declares_exact = is_exact && !has_overflowed(tables[index], LIVE_BLOCKS);
        sink->declare(sink, PROF_METRIC_LIVE_BYTES, declares_exact);
        sink->declare(sink, PROF_METRIC_LIVE_COUNT, declares_exact);
        /* `sums` may be carried into the next period, and must then start from nothing. */
        struct caller_snapshot taken = {.table = tables[index], .is_reset = tables[index] == sums};
        send_table(sink, taken, LIVE_BYTES, PROF_METRIC_LIVE_BYTES, PROF_METRIC_LIVE_COUNT);
    }
    if (is_thinned)
        sink->note_on(sink, NOTE_LIVE_HEAP,
                      "There were more live blocks than max_memory had room for, so the live figures are estimated "
                      "from a part of them; raise max_memory or heap_interval.");
}

/* The live blocks' stacks are copied to a table of their own, which lets the period's be freed whole. */
static void snapshot(void *argument, struct raw_sink *sink, bool reset)
{
    struct heap_recording *recording = argument;
    struct stack_table *sums = stack_table_create(arena_bytes_in_use() + recording->log.max_memory);
    struct caller_snapshot stacks = sums ? caller_log_snapshot(&recording->log, &heap_rcu, reset)
                                         : (struct caller_snapshot){.table = recording->log.table, .is_reset = reset};
    sink->heap_interval = recording->interval;
    if (sink->passes > 1)
        sink->note_on(sink, NOTE_LIVE_HEAP,
                      "The live figures add up what each pass left allocated as it ended, even if it was freed "
                      "later. To find a leak, put one scope around all the passes.");
    recording->sees_everything = !heap_hooks_note_unseen(sink) && recording->interval == SAMPLE_EVERYTHING;
    send_allocated(recording, sink, stacks);
    if (!sums) {
        sink->note_on(sink, NOTE_LOST, "The live heap is missing, because there was no memory to add it up.");
        return;
    }
    live_table_visit(recording->live, tally_block, &(struct tally){recording->interval, sums, stacks.is_ours});
    send_live(recording, sink, sums, stacks);
    if (stacks.is_ours) {
        stack_table_destroy(stacks.table);
        stack_table_destroy(recording->carried);
        recording->carried = sums;
    } else {
        stack_table_destroy(sums);
    }
}

const struct collector heap_collector = {
    .name = "heap",
    .is_wanted = is_wanted,
    .open = open_recording,
    .resume = resume_recording,
    .pause = pause_recording,
    .end_pass = end_pass,
    .snapshot = snapshot,
    .close = close_recording,
    .abandon = abandon_recording,
};
