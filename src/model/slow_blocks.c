#include "model/slow_blocks.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "model/durations.h"
#include "model/table.h"
#include "model/timeline_work.h"

#define STATES (WAITING_FOR_LOCK + 1)
#define LEAST_SHARE 0.1      /* of a block's extra time, for a cause to be named */
#define ENCLOSING_SHARE 0.95 /* of the time, for a frame to count as lying around the block */
#define LIKE_SHARE 0.5
#define MOST_USUAL 20000 /* blocks that are averaged, the newest first */

/* A stack of functions, whatever their lines. */
struct path {
    uint32_t parent, function;
};

struct path_costs {
    double slow[STATES], usual[STATES]; /* with callees; `usual` is the mean of a block */
};

struct analysis {
    const prof_profile *profile;
    struct timeline_work work;
    uint32_t *threads;
    struct table paths;
    uint32_t *path_of_node, *node_of_path;
    struct path_costs *costs;
    double (*named)[STATES]; /* by path: what its callees' causes account for */
};

static bool find_paths(struct analysis *analysis)
{
    const prof_profile *profile = analysis->profile;
    analysis->path_of_node = calloc(profile->node_count, sizeof(uint32_t));
    analysis->node_of_path = calloc(profile->node_count, sizeof(uint32_t));
    for (uint32_t node = 0; node < profile->node_count; node++) {
        if (!analysis->path_of_node || !analysis->node_of_path)
            return false;
        struct path path = {analysis->path_of_node[profile->nodes[node].parent], node_function(profile, node)};
        if (!table_intern(&analysis->paths, &path, &analysis->path_of_node[node]))
            return false;
        analysis->node_of_path[analysis->path_of_node[node]] = node;
    }
    analysis->costs = calloc(analysis->paths.count + 1, sizeof *analysis->costs);
    analysis->named = calloc(analysis->paths.count + 1, sizeof *analysis->named);
    return analysis->costs && analysis->named;
}

static uint32_t parent_of(const struct analysis *analysis, size_t path)
{
    return ((const struct path *)analysis->paths.items)[path].parent;
}

static bool is_same_kind(const prof_profile *profile, const struct timeline_event *a, const struct timeline_event *b)
{
    return a->kind == b->kind &&
           (a->kind == TIMELINE_CALL ? node_function(profile, a->subject) == node_function(profile, b->subject)
                                     : a->subject == b->subject);
}

/* ---- Adding up ---- */

/* The events of the block's thread that start in it. */
#define FOR_EACH_WORK_IN(event, analysis, block)                                                             \
    for (const struct timeline_event *(event) =                                                              \
             (analysis)->work.events +                                                                       \
             timeline_find((analysis)->work.events, (analysis)->work.count, (block)->start_ns);              \
         (event) < (analysis)->work.events + (analysis)->work.count && (event)->start_ns < event_end(block); \
         (event)++)                                                                                          \
        if ((analysis)->threads[(event)->context] == (analysis)->threads[(block)->context])

/* What else is recorded during a wait for a lock is that same time again. */
static void add_block(struct analysis *analysis, const struct timeline_event *block, bool is_usual)
{
    struct time_range range = {block->start_ns, event_end(block)};
    uint64_t locked_until = 0, piece_until = 0;
    double *piece = NULL;
    FOR_EACH_WORK_IN(event, analysis, block)
    {
        struct path_costs *costs = &analysis->costs[analysis->path_of_node[event->subject]];
        bool is_lock = event->kind == TIMELINE_LOCK_WAIT;
        double *cost = (is_usual ? costs->usual : costs->slow) +
                       (is_lock ? WAITING_FOR_LOCK : analysis->profile->contexts[event->context].state);
        double ns = (double)work_within(event, range);
        *cost += is_lock || event->start_ns >= locked_until ? ns : 0;
        if (is_lock && piece && event->start_ns < piece_until)
            *piece -= ns;
        if (event->kind == TIMELINE_CALL)
            piece = cost, piece_until = event_end(event);
        locked_until = is_lock ? event_end(event) : locked_until;
    }
}

static void accumulate(struct analysis *analysis, bool is_usual, double divisor)
{
    for (size_t path = analysis->paths.count; path-- > 0;) {
        struct path_costs *own = &analysis->costs[path], *parent = &analysis->costs[parent_of(analysis, path)];
        for (size_t state = 0; state < STATES; state++) {
            double *cost = (is_usual ? own->usual : own->slow) + state;
            (is_usual ? parent->usual : parent->slow)[state] += path ? *cost : 0;
            *cost /= divisor;
        }
    }
}

/* Blocks that lie in a gap have lost their samples, and those that were too long are not usual. */
static size_t add_usual_blocks(struct analysis *analysis, const struct timeline_event *like)
{
    const struct timeline *timeline = &analysis->profile->timeline;
    memset(analysis->costs, 0, analysis->paths.count * sizeof *analysis->costs);
    size_t count = 0, first = 0, candidates = 0;
    for (size_t i = timeline->event_count; i-- > 0 && candidates < MOST_USUAL; first = i)
        candidates += is_same_kind(analysis->profile, &timeline->events[i], like);
    uint64_t gap_until = 0;
    for (size_t i = 0; i < timeline->event_count; i++) {
        const struct timeline_event *event = &timeline->events[i];
        if (event->kind == TIMELINE_GAP && event_end(event) > gap_until)
            gap_until = event_end(event);
        if (i >= first && !event->is_slow && event->value < timeline->slow_ns && event->start_ns >= gap_until &&
            is_same_kind(analysis->profile, event, like)) {
            add_block(analysis, event, true);
            count++;
        }
    }
    accumulate(analysis, true, count ? (double)count : 1);
    return count;
}

/* ---- Comparing ---- */

static double sum_of(const double costs[STATES])
{
    double sum = 0;
    for (size_t state = 0; state < STATES; state++)
        sum += costs[state];
    return sum;
}

/* The frames from the path's end up to the first that usual blocks are in all the time too. */
static uint32_t depth_inside(const struct analysis *analysis, uint32_t path)
{
    double whole = sum_of(analysis->costs[0].usual);
    uint32_t depth = 1;
    for (path = parent_of(analysis, path); path != 0; path = parent_of(analysis, path), depth++)
        if (whole > 0 && sum_of(analysis->costs[path].usual) >= ENCLOSING_SHARE * whole)
            break;
    return depth;
}

static uint32_t find_holder(const struct analysis *analysis, const struct timeline_event *block, uint32_t path)
{
    const struct timeline_event *longest = NULL;
    FOR_EACH_WORK_IN(event, analysis, block)
    {
        uint32_t waiter = analysis->path_of_node[event->subject];
        while (waiter > path)
            waiter = parent_of(analysis, waiter);
        if (event->kind == TIMELINE_LOCK_WAIT && waiter == path && (!longest || event->value > longest->value))
            longest = event;
    }
    return longest ? (uint32_t)longest->detail : 0;
}

static void offer(struct slow_block *block, struct slow_cause cause)
{
    size_t at = block->cause_count;
    block->cause_count += block->cause_count < MOST_CAUSES;
    for (; at > 0 && block->causes[at - 1].extra_ns < cause.extra_ns; at--)
        if (at < MOST_CAUSES)
            block->causes[at] = block->causes[at - 1];
    if (at < MOST_CAUSES)
        block->causes[at] = cause;
}

/* From the leaves up: a function is a cause if enough extra time is left in it once its callees' causes are out. */
static void find_causes(struct analysis *analysis, struct slow_block *block)
{
    double least = LEAST_SHARE * (sum_of(analysis->costs[0].slow) - sum_of(analysis->costs[0].usual));
    memset(analysis->named, 0, analysis->paths.count * sizeof *analysis->named);
    for (uint32_t path = (uint32_t)analysis->paths.count; path-- > 1 && least >= 1;) {
        const struct path_costs *costs = &analysis->costs[path];
        for (unsigned state = 0; state < STATES; state++) {
            double extra = costs->slow[state] - costs->usual[state], left = extra - analysis->named[path][state];
            analysis->named[parent_of(analysis, path)][state] += left >= least ? extra : analysis->named[path][state];
            if (left >= least)
                offer(block,
                      (struct slow_cause){(uint64_t)left, (uint64_t)(costs->usual[state] > 0 ? costs->usual[state] : 0),
                                          state, analysis->node_of_path[path], depth_inside(analysis, path),
                                          state == WAITING_FOR_LOCK ? find_holder(analysis, block->event, path) : 0});
        }
    }
}

/* One stack may go deeper than the other, since chance decides how deep the samples name a cause. */
static bool are_alike(const prof_profile *profile, const struct slow_cause *a, const struct slow_cause *b)
{
    uint32_t node = a->node, other = b->node, depth = a->depth, other_depth = b->depth;
    for (; depth > other_depth; depth--)
        node = profile->nodes[node].parent;
    for (; other_depth > depth; other_depth--)
        other = profile->nodes[other].parent;
    for (; depth > 0 && node_function(profile, node) == node_function(profile, other); depth--)
        node = profile->nodes[node].parent, other = profile->nodes[other].parent;
    return depth == 0 && a->state == b->state;
}

static void find_shares(const struct slow_block *block, double shares[MOST_CAUSES])
{
    double sum = 0;
    for (size_t i = 0; i < block->cause_count; i++)
        sum += (double)block->causes[i].extra_ns;
    for (size_t i = 0; i < block->cause_count; i++)
        shares[i] = (double)block->causes[i].extra_ns / sum;
}

/* Where a block has several causes, chance decides their order. So it is enough that half of the time is alike. */
static bool have_like_causes(const prof_profile *profile, const struct slow_block *a, const struct slow_block *b)
{
    double shares[MOST_CAUSES], other_shares[MOST_CAUSES], common = 0;
    find_shares(a, shares);
    find_shares(b, other_shares);
    for (size_t i = 0; i < a->cause_count; i++) {
        for (size_t j = 0; j < b->cause_count; j++) {
            double both = are_alike(profile, &a->causes[i], &b->causes[j]) ? fmin(shares[i], other_shares[j]) : 0;
            shares[i] -= both;
            other_shares[j] -= both;
            common += both;
        }
    }
    return common >= LIKE_SHARE || a->cause_count + b->cause_count == 0;
}

/* Explains the block at `first`, and the later ones of its kind. */
static void explain_kind(struct analysis *analysis, struct slow_block *blocks, size_t count, size_t first)
{
    const prof_profile *profile = analysis->profile;
    size_t usual_count = add_usual_blocks(analysis, blocks[first].event);
    const struct durations *durations = timeline_durations_of(profile, blocks[first].event);
    uint64_t median_ns = durations ? durations_percentile(durations, 50) : 0;
    for (size_t i = first; i < count; i++) {
        if (!is_same_kind(profile, blocks[i].event, blocks[first].event))
            continue;
        for (size_t path = 0; path < analysis->paths.count; path++)
            memset(analysis->costs[path].slow, 0, sizeof analysis->costs[path].slow);
        add_block(analysis, blocks[i].event, false);
        accumulate(analysis, false, 1);
        blocks[i] = (struct slow_block){blocks[i].event, median_ns, (uint64_t)fmax(sum_of(analysis->costs[0].slow), 0),
                                        usual_count, .group = i};
        find_causes(analysis, &blocks[i]);
        for (size_t other = first; other < i && blocks[i].group == i; other++)
            if (blocks[other].group == other && is_same_kind(profile, blocks[other].event, blocks[i].event) &&
                have_like_causes(profile, &blocks[other], &blocks[i]))
                blocks[i].group = other;
    }
}

static int longest_first(const void *one, const void *other)
{
    const struct timeline_event *a = ((const struct slow_block *)one)->event,
                                *b = ((const struct slow_block *)other)->event;
    return a->value != b->value ? (a->value < b->value) - (a->value > b->value) : (a > b) - (a < b);
}

static prof_status explain_all(const prof_profile *profile, struct slow_block *blocks, size_t count)
{
    struct analysis analysis = {profile, .threads = timeline_threads(profile), .paths.item_size = sizeof(struct path)};
    prof_status status =
        analysis.threads && find_paths(&analysis) ? timeline_work_find(profile, &analysis.work) : fail_no_memory();
    for (size_t i = 0; i < count && status == PROF_OK; i++)
        if (blocks[i].group == SIZE_MAX)
            explain_kind(&analysis, blocks, count, i);
    free(analysis.work.events);
    free(analysis.threads);
    table_free(&analysis.paths);
    free(analysis.path_of_node);
    free(analysis.node_of_path);
    free(analysis.costs);
    free(analysis.named);
    return status;
}

prof_status slow_blocks_explain(const prof_profile *profile, struct slow_block **blocks, size_t *count)
{
    const struct timeline *timeline = &profile->timeline;
    *count = 0;
    for (size_t i = 0; i < timeline->event_count; i++)
        *count += timeline->events[i].is_slow;
    *blocks = calloc(*count + 1, sizeof **blocks);
    if (!*blocks)
        return fail_no_memory();
    for (size_t i = 0, at = 0; i < timeline->event_count; i++)
        if (timeline->events[i].is_slow)
            (*blocks)[at++] = (struct slow_block){&timeline->events[i], .group = SIZE_MAX};
    qsort(*blocks, *count, sizeof **blocks, longest_first);
    *count = *count < MOST_EXPLAINED ? *count : MOST_EXPLAINED;
    return *count ? explain_all(profile, *blocks, *count) : PROF_OK;
}
