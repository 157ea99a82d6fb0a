#include "collectors/sampler/lockstep.h"

#include <sys/param.h>

#include "runtime/random.h"

/* ---- Patterns in the ticks ---- */

#define STACK_CLASSES 8

/* In ticks. Longer cycles are found by their divisors. */
#define LONGEST_CYCLE 40

/* A loop that is seen at more points than this has its shares right to a few percent. */
#define MOST_PHASES 12

/* Old ticks keep making room, so that a loop that starts late in a long run is noticed. */
#define LONGEST_MEMORY (8 * TICK_HISTORY_SIZE)

/* The callers alone, since the leaf's address differs from sample to sample. */
static uint8_t class_of(const code_id *frames, size_t depth)
{
    uint64_t hash = 0;
    for (size_t index = 1; index < depth; index++)
        hash = hash * 31 + frames[index];
    return (uint8_t)(mix_bits(hash) % STACK_CLASSES);
}

/* Reservoir sampling. A loop that only drifts past the tick looks locked over a short span, but not over the run. */
void tick_history_add(struct tick_history *history, uint32_t number, const code_id *frames, size_t depth)
{
    uint64_t place = history->count++;
    if (place >= TICK_HISTORY_SIZE)
        place = random_below(&history->random, place < LONGEST_MEMORY ? place : LONGEST_MEMORY);
    if (place < TICK_HISTORY_SIZE) {
        history->numbers[place] = number;
        history->stack_classes[place] = class_of(frames, depth);
    }
}

/* How many pairs of ticks agree, and in what. A tick's phase is its place in a cycle. */
struct pairs {
    uint64_t all, in_phase, in_class, in_both;
};

static struct pairs count_pairs(const struct tick_history *history, uint32_t cycle)
{
    uint8_t phases[LONGEST_CYCLE] = {0}, classes[STACK_CLASSES] = {0}, cells[LONGEST_CYCLE][STACK_CLASSES] = {0};
    struct pairs pairs = {0};
    for (size_t index = 0; index < history->count && index < TICK_HISTORY_SIZE; index++) {
        uint32_t phase = history->numbers[index] % cycle, class = history->stack_classes[index];
        pairs.all += index;
        pairs.in_phase += phases[phase]++;
        pairs.in_class += classes[class]++;
        pairs.in_both += cells[phase][class]++;
    }
    return pairs;
}

/* By chance, the number of pairs that agree is spread about as a Poisson count is. */
static bool exceeds(uint64_t found, uint64_t expected, uint64_t percent, uint64_t deviations)
{
    uint64_t excess = found > expected ? found - expected : 0;
    return excess > expected * percent / 100 && excess * excess > deviations * deviations * (expected + 2);
}

static enum pattern judge_pairs(uint64_t found, uint64_t expected)
{
    if (exceeds(found, expected, 20, 7))
        return PATTERN_CLEAR;
    return exceeds(found, expected, 5, 5) ? PATTERN_FAINT : PATTERN_NONE;
}

enum pattern tick_history_pattern(const struct tick_history *history, bool thread_sleeps)
{
    enum pattern strongest = PATTERN_NONE;
    for (uint32_t cycle = 2; cycle <= LONGEST_CYCLE && strongest != PATTERN_CLEAR; cycle++) {
        struct pairs pairs = count_pairs(history, cycle);
        if (pairs.all == 0 || pairs.in_phase * (MOST_PHASES + 1) <= pairs.all)
            continue;
        enum pattern of_phases = thread_sleeps ? judge_pairs(pairs.in_phase, pairs.all / cycle) : PATTERN_NONE;
        enum pattern of_stacks = judge_pairs(pairs.in_both, pairs.in_class * pairs.in_phase / pairs.all);
        strongest = MAX(strongest, MAX(of_phases, of_stacks));
    }
    return strongest;
}

/* Four deviations of a Poisson count, and a margin for the time that other tasks and interrupts take between ticks. */
bool tick_counts_differ(uint64_t more, uint64_t fewer)
{
    uint64_t excess = more > fewer ? more - fewer : 0;
    return excess > fewer / 4 && excess * excess > 8 * (more + fewer);
}

/* ---- The audit ---- */

/* From the root. The stages of a loop are rarely further in. */
#define SKETCHED_DEPTH 32

/*
 * Stages may differ in the leaf's address alone, which counts twice: to the nearest so many bytes, for long inlined
 * stages, and to a function's alignment, for small ones that lie side by side.
 */
#define LEAF_GRAIN 128
#define FINE_LEAF_GRAIN 16

#define SHARES_IN_DEVIATIONS 4

void stack_sketch_add(struct stack_sketch *sketch, const code_id *frames, size_t depth)
{
    if (sketch->samples == UINT8_MAX)
        return;
    bool is_counted[STACK_SKETCH_SIZE] = {0};
    uint64_t path = 0;
    for (size_t level = 1; depth > 0 && level <= depth + 1 && level <= SKETCHED_DEPTH; level++) {
        const code_id leaf = frames[0] / (level == depth ? LEAF_GRAIN : FINE_LEAF_GRAIN);
        path = mix_bits(path + (level < depth ? frames[depth - level] : leaf));
        size_t bucket = path % STACK_SKETCH_SIZE;
        sketch->counts[bucket] += !is_counted[bucket];
        is_counted[bucket] = true;
    }
    sketch->samples++;
}

/* The z-test for two proportions, multiplied out. */
bool stack_sketches_differ(const struct stack_sketch *first, const struct stack_sketch *second)
{
    int64_t first_size = first->samples, second_size = second->samples, size = first_size + second_size;
    for (size_t bucket = 0; bucket < STACK_SKETCH_SIZE; bucket++) {
        int64_t hits = first->counts[bucket] + second->counts[bucket];
        int64_t difference = first->counts[bucket] * second_size - second->counts[bucket] * first_size;
        int64_t variance = first_size * second_size * hits * (size - hits);
        if (difference * difference * size > SHARES_IN_DEVIATIONS * SHARES_IN_DEVIATIONS * variance)
            return true;
    }
    return false;
}
