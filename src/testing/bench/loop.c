#include "testing/bench/loop.h"

#include <errno.h>
#include <math.h>

#include "base/log.h"
#include "runtime/float_state.h"
#include "runtime/thread.h"
#include "testing/bench/callgrind.h"

#define MOST_GROWTH 8 /* from one batch to the next */

/* Only a loop that the compiler has removed gets this far, and its time would never add up. */
#define LARGEST_BATCH (UINT64_C(1) << 33)

static HOT_TLS struct loop *current;

struct loop *loop_current(void)
{
    return current;
}

void loop_enter(struct loop *loop)
{
    current = loop;
}

/* Inlined, because what runs while callgrind counts must be in a function with HARNESS_PREFIX. */
static inline __attribute__((always_inline)) void set_counting(struct loop *loop, bool is_wanted)
{
    if (loop->step.kind == PASS_COUNTED && loop->is_counting != is_wanted) {
        loop->is_counting = is_wanted;
        CALLGRIND_TOGGLE_COLLECT;
    }
}

static void end_loop(struct loop *loop)
{
    set_counting(loop, false);
    if (loop->stage == LOOP_IN_PASS && loop->untimed_depth > 0)
        pass_resume(&loop->pass);
    pass_abandon(&loop->pass);
    loop->stage = LOOP_ENDED;
}

void loop_leave(struct loop *loop)
{
    enum loop_stage stage = loop->stage;
    end_loop(loop);
    if (stage == LOOP_NOT_BEGUN)
        benchmark_fail(loop->benchmark, "It ran no PROF_BENCH_LOOP, so nothing was timed");
    else if (stage != LOOP_ENDED)
        benchmark_fail(loop->benchmark, "The loop was left early, as by break or return");
    current = NULL;
}

/* ---- Stages ---- */

static uint64_t stage_length(const struct loop *loop)
{
    return loop->stage == LOOP_WARMING_UP ? loop->step.warm_up_ns : loop->step.duration_ns;
}

static bool begin_pass(struct loop *loop)
{
    loop->stage = LOOP_IN_PASS;
    loop->spent_ns = 0;
    return pass_begin(&loop->pass, loop->step.kind, loop->benchmark);
}

static bool begin_step(struct loop *loop)
{
    if (loop->step.warm_up_ns == 0)
        return begin_pass(loop);
    loop->stage = LOOP_WARMING_UP;
    loop->spent_ns = 0;
    return true;
}

/* Whether the loop goes on. */
static bool advance(struct loop *loop)
{
    if (loop->stage == LOOP_BEGUN)
        return begin_step(loop);
    if (loop->spent_ns < stage_length(loop) && loop->batch < LARGEST_BATCH)
        return true;
    if (loop->stage == LOOP_WARMING_UP)
        return begin_pass(loop);
    pass_end(&loop->pass, loop->benchmark);
    return loop->plan_next_step && loop->plan_next_step(loop) && begin_step(loop);
}

/* ---- Batches ---- */

static uint64_t batch_size(const struct loop *loop)
{
    if (loop->step.iterations)
        return loop->step.iterations;
    if (loop->batch == 0)
        return 1;
    /* The heap's hooks may slow the body many times over. */
    if (loop->stage == LOOP_IN_PASS && loop->pass.kind == PASS_HEAP && loop->pass.iterations == 0)
        return 1;
    /* A little over, so that no string of tiny batches follows. */
    double wanted = ceil((double)(stage_length(loop) - loop->spent_ns) * 1.02 / loop->iteration_ns);
    return (uint64_t)fmax(1, fmin(wanted, fmin((double)loop->batch * MOST_GROWTH, LARGEST_BATCH)));
}

static bool is_timing(const struct loop *loop)
{
    return loop->stage == LOOP_IN_PASS && loop->pass.kind == PASS_TIMED;
}

/* A timed batch goes by the timer's own readings, or a wait just outside them could use up its pass. */
static uint64_t mark_time(struct loop *loop, void (*switch_timer)(struct loop_timer *))
{
    if (!is_timing(loop))
        return clock_ns(CLOCK_MONOTONIC);
    switch_timer(&loop->pass.timer);
    return loop->pass.timer.switched_at;
}

static void end_batch(struct loop *loop)
{
    uint64_t length = mark_time(loop, loop_timer_stop) - loop->batch_began;
    loop->spent_ns += length;
    loop->total_ns += length;
    loop->iteration_ns = fmax((double)length, 1) / (double)loop->batch;
    if (loop->stage == LOOP_IN_PASS)
        loop->pass.iterations += loop->batch;
    if (loop->untimed_depth > 0)
        benchmark_fail(loop->benchmark, "PROF_BENCH_UNTIMED was left early, as by break");
}

static uint64_t next_batch(struct loop *loop)
{
    if (loop->stage != LOOP_BEGUN)
        end_batch(loop);
    if (loop->benchmark->failed || !advance(loop)) {
        end_loop(loop);
        return 0;
    }
    loop->batch = batch_size(loop);
    loop->batch_began = mark_time(loop, loop_timer_start);
    return loop->batch;
}

/* ---- What the macros call ---- */

uint64_t prof_bench_begin_(void)
{
    if (!current) {
        log_failure(fail(PROF_ERR_NOT_RUNNING, "PROF_BENCH_LOOP ran once, untimed, since its thread is not running a "
                                               "PROF_BENCH; elsewhere, use PROF_BENCH_LOOP_INTO"));
        return 1;
    }
    if (current->stage == LOOP_NOT_BEGUN)
        current->stage = LOOP_BEGUN;
    else
        benchmark_fail(current->benchmark, "It has more than one loop; give each a PROF_BENCH of its own");
    return prof_bench_next_();
}

uint64_t prof_bench_next_(void)
{
    if (!current || current->stage == LOOP_ENDED)
        return 0;
    set_counting(current, false);
    int saved_errno = errno;
    struct float_state floats = float_state_reset();
    uint64_t batch = next_batch(current);
    float_state_restore(floats);
    errno = saved_errno;
    set_counting(current, batch > 0);
    return batch;
}

void prof_bench_pause_(void)
{
    struct loop *loop = current;
    if (loop && loop->untimed_depth++ == 0 && loop->stage == LOOP_IN_PASS) {
        set_counting(loop, false);
        pass_pause(&loop->pass);
    }
}

void prof_bench_resume_(void)
{
    struct loop *loop = current;
    if (loop && loop->untimed_depth > 0 && --loop->untimed_depth == 0 && loop->stage == LOOP_IN_PASS) {
        pass_resume(&loop->pass);
        set_counting(loop, true);
    }
}

/* ---- What a benchmark calls ---- */

size_t prof_bench_size(void)
{
    const prof_bench_definition_ *definition = current ? current->benchmark->definition : NULL;
    if (definition && definition->size_count > 0)
        return definition->sizes[current->benchmark->instance];
    prof_bench_fail("It asks for its size, but has none; list some: PROF_BENCH(name, 10, 1000)");
    return 0;
}

void prof_bench_set_items(uint64_t count)
{
    if (current)
        current->benchmark->items = count;
}

void prof_bench_set_bytes(uint64_t count)
{
    if (current)
        current->benchmark->bytes = count;
}

void prof_bench_fail(const char *reason)
{
    int saved_errno = errno;
    reason = reason && *reason ? reason : "It called prof_bench_fail";
    if (current)
        benchmark_fail(current->benchmark, "%s", reason);
    else
        log_failure(fail(PROF_ERR_NOT_RUNNING, "No benchmark runs on this thread to fail with: %s", reason));
    errno = saved_errno;
}
