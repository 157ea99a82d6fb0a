#include "cli/compare/turns.h"

#include <inttypes.h>

#include "cli/compare/program.h"
#include "cli/progress.h"
#include "runtime/clock.h"

/* What benchmarks in doubt may get, as multiples of what the least repetitions came to. */
#define MOST_ROUNDS 20
#define MOST_TIME 10

static void add_flag(struct buffer *flags, const char *flag)
{
    buffer_append(flags, flag, strlen(flag) + 1);
}

static struct buffer flags_of_a_turn(const struct turns *turns)
{
    struct buffer flags = {0};
    add_flag(&flags, "--repetitions=1");
    add_flag(&flags, "--no-allocations");
    add_flag(&flags, "--max-time=1000h");
    buffer_printf(&flags, "--min-time=%" PRIu64 "ns%c", turns->min_time_ns, '\0');
    return flags;
}

static void choose_exactly(struct buffer *flags, const char *name)
{
    buffer_append_text(flags, "--filter=^");
    for (; *name; name++)
        buffer_printf(flags, "%s%c", strchr("\\^$.[|()*+?{", *name) ? "\\" : "", *name);
    add_flag(flags, "$");
}

/* Frees the flags. The sides go first by turns, so that neither gains from a drift or from its place. */
static prof_status run_both(const struct turns *turns, uint64_t round, struct buffer *flags, struct results *sides)
{
    prof_status status = buffer_status(flags);
    for (uint64_t turn = round; turn < round + SIDES && status == PROF_OK; turn++)
        status = program_run(turns->programs[turn % SIDES], flags->data, flags->size, &sides[turn % SIDES]);
    buffer_free(flags);
    return status;
}

static prof_status run_first_round(const struct turns *turns, struct comparison *comparison)
{
    progress_step("round 1");
    struct buffer flags = flags_of_a_turn(turns);
    for (const char *const *filter = turns->filters; *filter; filter++)
        buffer_printf(&flags, "--filter=%s%c", *filter, '\0');
    prof_status status = run_both(turns, 0, &flags, comparison->sides);
    if (status == PROF_OK)
        status = comparison_list(comparison);
    return status == PROF_OK ? comparison_judge(comparison) : status;
}

static bool wants_more(const struct turns *turns, const struct comparison *comparison, const struct change *change)
{
    if (!change->results[OLD] || !change->results[NEW] || change->verdict == VERDICT_FAILED)
        return false;
    return change->counts[OLD] < turns->repetitions || !change_is_settled(comparison, change);
}

/* `*count` is how many benchmarks it ran. */
static prof_status run_round(const struct turns *turns, uint64_t round, struct comparison *comparison, size_t *count)
{
    struct buffer flags = flags_of_a_turn(turns);
    *count = 0;
    for (size_t i = 0; i < comparison->count; i++) {
        if (wants_more(turns, comparison, &comparison->changes[i])) {
            choose_exactly(&flags, comparison->changes[i].name);
            ++*count;
        }
    }
    if (*count == 0) {
        buffer_free(&flags);
        return PROF_OK;
    }
    progress_step("round %" PRIu64 ", with %zu of %zu benchmarks", round + 1, *count, comparison->count);
    prof_status status = run_both(turns, round, &flags, comparison->sides);
    return status == PROF_OK ? comparison_judge(comparison) : status;
}

/* This adds one more pair of times, which the verdict no longer depends on. */
static prof_status profile(const struct turns *turns, struct comparison *comparison, const char *name)
{
    progress_step("profiling %s", name);
    struct buffer flags = flags_of_a_turn(turns);
    add_flag(&flags, "--profile");
    choose_exactly(&flags, name);
    return run_both(turns, 0, &flags, comparison->sides);
}

static prof_status run_rounds(const struct turns *turns, struct comparison *comparison)
{
    uint64_t began = clock_ns(CLOCK_MONOTONIC), allowed_ns = UINT64_MAX;
    prof_status status = run_first_round(turns, comparison);
    size_t count = 1;
    for (uint64_t round = 1; round < MOST_ROUNDS * turns->repetitions && count > 0 && status == PROF_OK; round++) {
        uint64_t spent_ns = clock_ns(CLOCK_MONOTONIC) - began;
        if (round == turns->repetitions)
            allowed_ns = MOST_TIME * spent_ns;
        if (spent_ns > allowed_ns)
            break;
        status = run_round(turns, round, comparison, &count);
    }
    return status;
}

prof_status turns_run(const struct turns *turns, struct comparison *comparison)
{
    comparison->is_in_turns = true;
    prof_status status = run_rounds(turns, comparison);
    for (size_t i = 0; i < comparison->count && status == PROF_OK; i++) {
        if (comparison->changes[i].verdict == VERDICT_SLOWER)
            status = profile(turns, comparison, comparison->changes[i].name);
    }
    return status;
}
