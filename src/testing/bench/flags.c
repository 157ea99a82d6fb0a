#include "testing/bench/flags.h"

#include <errno.h>
#include <stdlib.h>

#include "options/flags.h"
#include "options/quantity.h"
#include "runtime/clock.h"

#define MOST_REPETITIONS 100000
#define LONGEST_TIME_NS (1000 * 3600 * NS_PER_S)

static const struct flag filter = {"filter", .placeholder = "REGEX",
                                   .help = "only benchmarks whose names match; repeat it for more"},
                         list = {"list", .help = "print the names, and run nothing"},
                         json = {"json", .placeholder = "FILE",
                                 .help = "also write the results there; - is standard output"},
                         profile = {"profile", .help = "also find each function's cost, in an untimed pass"},
                         instructions = {"instructions", .help = "count instructions in place of time; needs valgrind"},
                         repetitions = {"repetitions", .placeholder = "N", .help = "of each benchmark (10)"},
                         min_time = {"min-time", .placeholder = "DURATION", .help = "of a repetition (50ms)"},
                         max_time = {"max-time", .placeholder = "DURATION", .help = "of the whole run (25s)"},
                         no_allocations = {"no-allocations", .help = "leave out the pass that counts allocations"};

static const struct flag *const known_flags[] = {
    &filter, &list, &json, &profile, &instructions, &repetitions, &min_time, &max_time, &no_allocations, NULL,
};

void bench_flags_append_help(struct buffer *out)
{
    const char *program = program_invocation_short_name;
    buffer_printf(out,
                  "usage: %s [FLAGS]\n\n"
                  "Runs this program's benchmarks, and reports the cost of one iteration of each.\n\n"
                  "Flags:\n",
                  program);
    flags_append_help(out, known_flags);
    buffer_printf(out,
                  "\nExamples:\n"
                  "  %s --filter '^sort/' --profile\n"
                  "  %s --profile --json new.json && prof compare old.json new.json\n\n"
                  "Exit status: 0 success, 1 a benchmark failed, 2 bad use.\n",
                  program, program);
}

static prof_status read_time(const char *flag, const char *text, uint64_t *ns)
{
    if (!quantity_parse(QUANTITY_DURATION, word_of(text), ns) || *ns == 0 || *ns > LONGEST_TIME_NS)
        return fail(PROF_ERR_INVALID, "--%s is a duration such as 50ms or 2m, up to 1000h, not '%s'", flag, text);
    return PROF_OK;
}

static prof_status take_flag(struct given_flag given, struct bench_flags *flags)
{
    flags->list |= given.flag == &list;
    flags->instructions |= given.flag == &instructions;
    flags->profile |= given.flag == &profile;
    flags->no_allocations |= given.flag == &no_allocations;
    if (given.flag == &filter)
        flags->filters[flags->filter_count++] = given.value;
    if (given.flag == &json)
        flags->json = given.value;
    if (given.flag == &min_time || given.flag == &max_time)
        return read_time(given.flag->name, given.value,
                         given.flag == &min_time ? &flags->min_time_ns : &flags->max_time_ns);
    if (given.flag == &repetitions && (!quantity_parse(QUANTITY_COUNT, word_of(given.value), &flags->repetitions) ||
                                       flags->repetitions == 0 || flags->repetitions > MOST_REPETITIONS))
        return fail(PROF_ERR_INVALID, "--repetitions is from 1 to %d, not '%s'", MOST_REPETITIONS, given.value);
    return PROF_OK;
}

prof_status bench_flags_parse(int argc, char **argv, struct bench_flags *flags)
{
    *flags = (struct bench_flags){
        .filters = calloc(argc > 0 ? (size_t)argc : 1, sizeof *flags->filters),
        .repetitions = 10,
        .min_time_ns = 50 * NS_PER_MS,
        .max_time_ns = 25 * NS_PER_S, /* meson gives a benchmark 30 */
    };
    if (!flags->filters)
        return fail_no_memory();
    struct arguments arguments;
    struct flag_syntax syntax = {known_flags, .takes_abbreviations = true};
    prof_status status = arguments_parse(syntax, argc > 1 ? argc - 1 : 0, argc > 1 ? argv + 1 : NULL, &arguments);
    flags->help = arguments.wants_help;
    if (status == PROF_OK && arguments.operand_count > 0)
        status =
            fail(PROF_ERR_INVALID, "Unexpected argument '%s'; choose benchmarks with --filter", arguments.operands[0]);
    for (size_t i = 0; status == PROF_OK && i < arguments.flag_count; i++)
        status = take_flag(arguments.flags[i], flags);
    arguments_free(&arguments);
    return status;
}

void bench_flags_free(struct bench_flags *flags)
{
    free(flags->filters);
}
