/*
 * Finds what the hooks add to a fenced segment. Signal-safe.
 *
 * The processor runs part of a hook alongside the program's work, so an empty segment would overstate the cost, and two
 * readings back to back would understate it. Instead a small function is timed with the real hooks and without them.
 * The cost moves with the processor's speed and its other load, so each thread measures it again and again.
 */
#pragma once
#include "collectors/tracer/event.h"
#include "collectors/tracer/trace.h"

/* Probes are far apart, so the first of these finds its code cold, and does not count. */
#define ROUNDS_AFTER_PROBE 5

/* The function addresses that the calibration's hooks report. No code lies at these addresses. */
enum calibration_mark {
    CALIBRATION_BEGINS = 1,
    CALIBRATION_GOES_ON,
    CALIBRATION_ENDS,
};

static inline bool is_calibration(struct event event)
{
    return event.function >= CALIBRATION_BEGINS && event.function <= CALIBRATION_ENDS;
}

/* Gives a new stopwatch the hook cost that any thread measured last. If there is none, the stopwatch measures it. */
void calibration_start(struct stopwatch *watch);

/* Runs one round. The thread must not be inside a hook. */
void calibration_run(void);

/* What the slow path does with the hooks of that round. */
void calibration_record(struct trace *trace, struct event event, uint64_t now);
