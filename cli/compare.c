/* prof compare: whether benchmarks got slower, and in which function. */
#include <math.h>
#include <regex.h>
#include <stdlib.h>

#include "cli/compare/program.h"
#include "cli/compare/turns.h"
#include "cli/input.h"
#include "cli/progress.h"
#include "cli/terminal.h"
#include "options/quantity.h"
#include "runtime/clock.h"

#define DEFAULT_THRESHOLD 0.05
#define DEFAULT_REPETITIONS 10
#define DEFAULT_MIN_TIME_NS (2 * NS_PER_MS)
#define MOST_REPETITIONS 10000

static const struct flag threshold_flag = {
    .name = "threshold",
    .letter = 't',
    .placeholder = "PERCENT",
    .help = "the slowdown to tolerate (5%)",
};
static const struct flag allow_missing_flag = {
    .name = "allow-missing",
    .help = "only warn of missing or failed benchmarks",
};
static const struct flag filter_flag = {
    .name = "filter",
    .placeholder = "REGEX",
    .help = "only benchmarks whose names match; repeat it for more",
};
static const struct flag clock_flag = {.name = "clock", .placeholder = "CLOCK", .help = "compare wall or cpu time"};
static const struct flag instructions_flag = {
    .name = "instructions",
    .help = "compare instructions in place of time; programs need valgrind",
};
static const struct flag report_format_flag = {
    .name = "format",
    .placeholder = "FORMAT",
    .help = "text, or markdown for a pull request",
};
static const struct flag repetitions_flag = {
    .name = "repetitions",
    .placeholder = "N",
    .help = "for programs: the minimum number of runs (10)",
};
static const struct flag min_time_flag = {
    .name = "min-time",
    .placeholder = "DURATION",
    .help = "for programs: time per benchmark in each run (2ms)",
};

static prof_status read_threshold(const char *text, double *threshold)
{
    char *end;
    *threshold = strtod(text, &end) / 100;
    if (end == text || (*end && strcmp(end, "%") != 0) || !isfinite(*threshold) || signbit(*threshold))
        return fail(PROF_ERR_INVALID, "--threshold is a percentage such as 5 or 2.5%%, not '%s'", text);
    return PROF_OK;
}

static prof_status read_rules(const struct arguments *arguments, struct comparison *comparison)
{
    const char *clock = flag_value(arguments, &clock_flag), *threshold = flag_value(arguments, &threshold_flag);
    bool is_cpu = clock && strcmp(clock, "cpu") == 0;
    if (clock && !is_cpu && strcmp(clock, "wall") != 0)
        return fail(PROF_ERR_INVALID, "--clock is wall or cpu, not '%s'", clock);
    comparison->sides[OLD].clock = comparison->sides[NEW].clock = is_cpu ? BENCHMARK_CPU : BENCHMARK_WALL;
    comparison->allows_missing = flag_value(arguments, &allow_missing_flag) != NULL;
    comparison->threshold = DEFAULT_THRESHOLD;
    return threshold ? read_threshold(threshold, &comparison->threshold) : PROF_OK;
}

static prof_status compare_programs(const struct arguments *arguments, const char *const *filters,
                                    struct comparison *comparison)
{
    struct turns turns = {arguments->operands, filters, DEFAULT_REPETITIONS, DEFAULT_MIN_TIME_NS};
    const char *count = flag_value(arguments, &repetitions_flag), *time = flag_value(arguments, &min_time_flag);
    if (count && (!quantity_parse(QUANTITY_COUNT, word_of(count), &turns.repetitions) ||
                  turns.repetitions < FEWEST_FOR_INTERVAL || turns.repetitions > MOST_REPETITIONS))
        return fail(PROF_ERR_INVALID, "--repetitions is from %d to %d, not '%s'", FEWEST_FOR_INTERVAL, MOST_REPETITIONS,
                    count);
    if (time && (!quantity_parse(QUANTITY_DURATION, word_of(time), &turns.min_time_ns) || turns.min_time_ns == 0))
        return fail(PROF_ERR_INVALID, "--min-time is a duration such as 20ms, not '%s'", time);
    if (!flag_value(arguments, &clock_flag))
        comparison->sides[OLD].clock = comparison->sides[NEW].clock = BENCHMARK_OWN;
    return turns_run(&turns, comparison);
}

static prof_status read_file(const char *path, struct results *results)
{
    struct buffer text = {0};
    prof_status status = input_read(path, &text);
    if (status == PROF_OK)
        status = results_read(results, buffer_text(&text), text.size, input_name(path));
    if (status == PROF_OK && !results->by_name)
        status = fail(PROF_ERR_INVALID, "%s: it holds no benchmarks", input_name(path));
    buffer_free(&text);
    return status;
}

static prof_status mark_matches(const struct comparison *comparison, const char *filter, bool *is_chosen)
{
    regex_t pattern;
    if (regcomp(&pattern, filter, REG_EXTENDED | REG_NOSUB) != 0)
        return fail(PROF_ERR_INVALID, "The filter '%s' is not a regular expression", filter);
    bool any = false;
    for (size_t i = 0; i < comparison->count; i++)
        if (regexec(&pattern, comparison->changes[i].name, 0, NULL, 0) == 0)
            any = is_chosen[i] = true;
    regfree(&pattern);
    return any ? PROF_OK : fail(PROF_ERR_INVALID, "No benchmark matches '%s'", filter);
}

static prof_status keep_matches(struct comparison *comparison, const char *const *filters)
{
    bool *is_chosen = calloc(comparison->count + 1, sizeof *is_chosen);
    prof_status status = is_chosen ? PROF_OK : fail_no_memory();
    for (; *filters && status == PROF_OK; filters++)
        status = mark_matches(comparison, *filters, is_chosen);
    size_t kept = 0;
    for (size_t i = 0; i < comparison->count && status == PROF_OK; i++)
        if (is_chosen[i])
            comparison->changes[kept++] = comparison->changes[i];
    comparison->count = kept;
    free(is_chosen);
    return status;
}

/* Counts don't vary, so one run is enough. */
static prof_status count_instructions(const char *path, const char *const *filters, struct results *results)
{
    struct buffer flags = {0};
    buffer_printf(&flags, "--instructions%c", '\0');
    for (; *filters; filters++)
        buffer_printf(&flags, "--filter=%s%c", *filters, '\0');
    progress_step("counting the instructions of %s", path);
    prof_status status = flags.failed ? fail_no_memory() : program_run(path, flags.data, flags.size, results);
    buffer_free(&flags);
    return status;
}

static prof_status read_sides(const struct arguments *arguments, const char *const *filters, struct results *sides)
{
    bool wants_counts = flag_value(arguments, &instructions_flag) != NULL;
    prof_status status = PROF_OK;
    for (enum side side = OLD; side < SIDES && status == PROF_OK; side++) {
        const char *path = arguments->operands[side];
        if (!is_program(path))
            status = read_file(path, &sides[side]);
        else if (wants_counts)
            status = count_instructions(path, filters, &sides[side]);
        if (status == PROF_OK && wants_counts && sides[side].has_times)
            status = fail(PROF_ERR_INVALID, "%s holds times; make it again with --instructions", input_name(path));
    }
    if (status == PROF_OK && (!sides[OLD].by_name || !sides[NEW].by_name))
        return fail(PROF_ERR_INVALID, "One is a program and the other a file of results; give two of a kind, or "
                                      "compare --instructions");
    return status;
}

static prof_status compare_results(const struct arguments *arguments, const char *const *filters,
                                   struct comparison *comparison)
{
    prof_status status = read_sides(arguments, filters, comparison->sides);
    if (status != PROF_OK)
        return status;
    if (flag_value(arguments, &repetitions_flag) || flag_value(arguments, &min_time_flag))
        return fail(PROF_ERR_INVALID, "--repetitions and --min-time are for programs, and these are %s",
                    comparison_is_of_instructions(comparison) ? "exact counts" : "files of results");
    status = comparison_list(comparison);
    if (status == PROF_OK && *filters)
        status = keep_matches(comparison, filters);
    return status == PROF_OK ? comparison_judge(comparison) : status;
}

static prof_status compare(const struct arguments *arguments, struct comparison *comparison)
{
    const char **filters = calloc(arguments->flag_count + 1, sizeof *filters);
    if (!filters)
        return fail_no_memory();
    for (size_t i = 0, count = 0; i < arguments->flag_count; i++) {
        if (arguments->flags[i].flag == &filter_flag)
            filters[count++] = arguments->flags[i].value;
    }
    bool takes_turns = is_program(arguments->operands[OLD]) && is_program(arguments->operands[NEW]) &&
                       !flag_value(arguments, &instructions_flag);
    prof_status status = (takes_turns ? compare_programs : compare_results)(arguments, filters, comparison);
    free(filters);
    return status;
}

/* A regression is an answer, whatever else could not be decided. */
static int exit_status_of(const struct comparison *comparison)
{
    if (comparison_has_regression(comparison))
        return EXIT_CHECK_FAILED;
    size_t absent = comparison_count(comparison, VERDICT_MISSING) + comparison_count(comparison, VERDICT_FAILED);
    if (absent + comparison_count(comparison, VERDICT_ADDED) == comparison->count)
        complain("Nothing was compared: no benchmark has times on both sides");
    else if (absent > 0 && !comparison->allows_missing)
        complain("No verdict, since a benchmark is missing or failed");
    else if (comparison_count(comparison, VERDICT_TOO_FEW) > 0)
        complain("No verdict, since a benchmark has too few repetitions");
    else
        return EXIT_OK;
    return EXIT_BAD_USE;
}

static prof_status choose_style(const struct arguments *arguments, struct report_writer *writer)
{
    const char *format = flag_value(arguments, &report_format_flag);
    writer->is_markdown = format && strcmp(format, "markdown") == 0;
    if (format && !writer->is_markdown && strcmp(format, "text") != 0)
        return fail(PROF_ERR_INVALID, "--format is text or markdown, not '%s'", format);
    return choose_colour(arguments, true, &writer->colour);
}

static int run_compare(const struct arguments *arguments)
{
    struct comparison comparison = {0};
    struct buffer report = {0};
    struct report_writer writer = {.out = &report};
    prof_status status = read_rules(arguments, &comparison);
    if (status == PROF_OK)
        status = choose_style(arguments, &writer);
    if (status == PROF_OK)
        status = compare(arguments, &comparison);
    if (status == PROF_OK) {
        comparison_append_report(&comparison, &writer);
        status = print_and_free(&report);
    }
    int exit_status = status == PROF_OK ? exit_status_of(&comparison) : conclude(status);
    comparison_free(&comparison);
    return exit_status;
}

const struct command compare_command = {
    .name = "compare",
    .summary = "check whether benchmarks got slower, and name the function",
    .usage = "OLD NEW [FLAGS]",
    .description = "Compares two files of benchmark results, libprof's or Google Benchmark's, with\n"
                   "a rank test. Given two benchmark programs instead, it runs them alternately, which\n"
                   "gives better results on a noisy machine. The exit status is 1 if a benchmark got\n"
                   "slower, and 2 if one is missing, failed or has too few repetitions to decide.\n",
    .examples = "  prof compare old.json new.json\n"
                "  prof compare old.json new.json --threshold 10% --allow-missing\n"
                "  prof compare build-old/bench build-new/bench --filter '^sort/'\n"
                "  prof compare --instructions --threshold 0.5% baseline.json build/bench\n",
    .flags = (const struct flag *const[]){&threshold_flag, &allow_missing_flag, &filter_flag, &instructions_flag,
                                          &report_format_flag, &clock_flag, &repetitions_flag, &min_time_flag,
                                          &colour_flag, NULL},
    .min_operands = 2,
    .max_operands = 2,
    .run = run_compare,
};
