#include "testing/bench/flags.h"

#include <errno.h>
#include <getopt.h>
#include <stdlib.h>
#include <string.h>

#include "base/nearest.h"
#include "options/quantity.h"
#include "runtime/clock.h"

#define MOST_REPETITIONS 100000
#define LONGEST_TIME_NS (1000 * 3600 * NS_PER_S)

static const struct option options[] = {
    {"filter", required_argument, NULL, 'f'},
    {"list", no_argument, NULL, 'l'},
    {"json", required_argument, NULL, 'j'},
    {"profile", no_argument, NULL, 'p'},
    {"repetitions", required_argument, NULL, 'r'},
    {"min-time", required_argument, NULL, 'm'},
    {"max-time", required_argument, NULL, 'M'},
    {"no-allocations", no_argument, NULL, 'a'},
    {"help", no_argument, NULL, 'h'},
    {0},
};

void bench_flags_append_help(struct buffer *out)
{
    const char *program = program_invocation_short_name;
    buffer_printf(out,
                  "usage: %s [FLAGS]\n\n"
                  "Runs this program's benchmarks, and reports the cost of one iteration of each.\n\n"
                  "Flags:\n"
                  "      --filter REGEX       only benchmarks whose names match; repeat it for more\n"
                  "      --list               print the names, and run nothing\n"
                  "      --json FILE          also write the results there; - is standard output\n"
                  "      --profile            also find each function's cost, in an untimed pass\n"
                  "      --repetitions N      of each benchmark (10)\n"
                  "      --min-time DURATION  of a repetition (50ms)\n"
                  "      --max-time DURATION  of the whole run (25s)\n"
                  "      --no-allocations     leave out the pass that counts allocations\n"
                  "  -h, --help               show this help\n\n"
                  "Examples:\n"
                  "  %s --filter '^sort/' --profile\n"
                  "  %s --profile --json new.json && prof compare old.json new.json\n\n"
                  "Exit status: 0 success, 1 a benchmark failed, 2 bad use.\n",
                  program, program, program);
}

static prof_status read_time(const char *flag, const char *text, uint64_t *ns)
{
    if (!quantity_parse(QUANTITY_DURATION, word_of(text), ns) || *ns == 0 || *ns > LONGEST_TIME_NS)
        return fail(PROF_ERR_INVALID, "--%s is a duration such as 50ms or 2m, up to 1000h, not '%s'", flag, text);
    return PROF_OK;
}

static prof_status take_value(const struct option *option, const char *value, struct bench_flags *flags)
{
    if (!*value || strncmp(value, "--", 2) == 0)
        return fail(PROF_ERR_INVALID, "--%s needs a value", option->name);
    switch (option->val) {
    case 'f':
        flags->filters[flags->filter_count++] = value;
        return PROF_OK;
    case 'j':
        flags->json = value;
        return PROF_OK;
    case 'r':
        if (!quantity_parse(QUANTITY_COUNT, word_of(value), &flags->repetitions) || flags->repetitions == 0 ||
            flags->repetitions > MOST_REPETITIONS)
            return fail(PROF_ERR_INVALID, "--repetitions is from 1 to %d, not '%s'", MOST_REPETITIONS, value);
        return PROF_OK;
    default:
        return read_time(option->name, value, option->val == 'm' ? &flags->min_time_ns : &flags->max_time_ns);
    }
}

static prof_status refuse(const char *word)
{
    char name[64] = {0};
    const char *bare = word + strspn(word, "-");
    memccpy(name, bare, '\0', sizeof name - 1);
    name[strcspn(name, "=")] = '\0';
    struct nearest nearest = {.word = name};
    for (const struct option *option = options; option->name; option++) {
        if (bare == word + 2 && strcmp(option->name, name) == 0)
            return fail(PROF_ERR_INVALID, "--%s %s value", name, option->has_arg ? "needs a" : "takes no");
        nearest_offer(&nearest, option->name);
    }
    if (nearest.best)
        return fail(PROF_ERR_INVALID, "Unknown flag '%s'; did you mean '--%s'?", word, nearest.best);
    return fail(PROF_ERR_INVALID, "Unknown flag '%s'; --help lists them", word);
}

prof_status bench_flags_parse(int argc, char **argv, struct bench_flags *flags)
{
    *flags = (struct bench_flags){
        .filters = calloc(argc > 0 ? (size_t)argc : 1, sizeof *flags->filters),
        .repetitions = 10,
        .min_time_ns = 50 * NS_PER_MS,
        .max_time_ns = 25 * NS_PER_S, /* meson gives a benchmark 30 */
    };
    prof_status status = flags->filters ? PROF_OK : fail_no_memory();
    optind = 0; /* the program may have used getopt already */
    while (status == PROF_OK && argc > 1) {
        int index = 0, at = optind > 0 ? optind : 1;
        int letter = getopt_long(argc, argv, "+:h", options, &index);
        if (letter == -1 && optind < argc)
            return fail(PROF_ERR_INVALID, "Unexpected argument '%s'; choose benchmarks with --filter", argv[optind]);
        if (letter == -1)
            break;
        flags->list |= letter == 'l';
        flags->profile |= letter == 'p';
        flags->no_allocations |= letter == 'a';
        flags->help |= letter == 'h';
        if (letter == '?' || letter == ':')
            status = refuse(argv[at]);
        else if (letter != 'h' && options[index].has_arg)
            status = take_value(&options[index], optarg, flags);
    }
    return status;
}

void bench_flags_free(struct bench_flags *flags)
{
    free(flags->filters);
}
