/*
 * Tells whether a thread's work is in step with the kernel's tick. A loop that is paced by the clock meets the tick at
 * the same few points of every round, so samples taken on ticks never see the rest of it. Signal-safe.
 *
 * Ticks alone give most such loops away: they hit the thread in a pattern that repeats, or more often than its CPU
 * time explains. Not so a loop that never sleeps and whose period divides the tick's, which looks like one long stage.
 * That takes an audit, in which a perf event samples the thread beside the ticks, and the stacks are compared.
 */
#pragma once
#include <stdbool.h>
#include <stddef.h>

#include "runtime/code.h"

#define TICK_HISTORY_SIZE 128

/* A random choice of a thread's ticks. Zero is empty. */
struct tick_history {
    uint64_t count; /* of all that were added */
    uint64_t random;
    uint32_t numbers[TICK_HISTORY_SIZE];
    uint8_t stack_classes[TICK_HISTORY_SIZE];
};

/* `number` counts the ticks of the wall clock, from any start. */
void tick_history_add(struct tick_history *history, uint32_t number, const code_id *frames, size_t depth);

enum pattern {
    PATTERN_NONE,
    PATTERN_FAINT, /* perhaps harmless, or a loop on a busy machine, where only the rounds that are on time keep step */
    PATTERN_CLEAR,
};

/* A thread that never sleeps may still get every second tick, if it shares its CPU. That is no sign of lockstep. */
enum pattern tick_history_pattern(const struct tick_history *history, bool thread_sleeps);

/* Whether `more` ticks' worth of time exceeds `fewer` by more than chance allows. */
bool tick_counts_differ(uint64_t more, uint64_t fewer);

#define STACK_SKETCH_SIZE 256

/* How many samples passed through each call path, by the path's hash. Zero is empty. */
struct stack_sketch {
    uint8_t samples;
    uint8_t counts[STACK_SKETCH_SIZE];
};

/* It takes no more than 255. */
void stack_sketch_add(struct stack_sketch *sketch, const code_id *frames, size_t depth);

/* Whether some call path has a larger share in one than chance allows. */
bool stack_sketches_differ(const struct stack_sketch *first, const struct stack_sketch *second);
