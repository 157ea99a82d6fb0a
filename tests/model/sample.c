#include "tests/model/sample.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "model/metric.h"

static const struct function functions[] = {
    {"main", "/src/app/main.c", 10, 1},
    {"serve", "/src/app/server.c", 40, 1},
    {"parse", "/src/app/json.c", 120, 1},
    {"parse", "/src/app/config.c", 31, 1},
    {"next_token", "/src/app/json.c", 60, 1},
    {"render", "/src/app/page.c", 200, 1},
    {"hash", "/src/app/util.h", 5, 1},
    {"memcpy", "", 0, 2},
    {"malloc", "", 0, 2},
    {"std::vector<int, std::allocator<int> >::push_back(int const&)", "/usr/include/c++/vector", 1200, 1},
    {"operator\"\" _km(char const*)", "/src/app/with space/units.cpp", 7, 1},
    {"semi;colon", "/src/app/odd;name.c", 1, 1},
    {"pass 2", "relative.c", 2, 1},
    {"(1) numbered", "(2) numbered.c", 3, 1},
    {"line\nend\ttab", "/src/app/line\nend.c", 4, 1},
    {"</script><b onclick='x'>&amp;", "/src/app/<i>.c", 5, 1},
    {"bad\xff\xc3utf8", "/src/app/\xfe.c", 6, 1},
    {"gr\xc3\xb6\xc3\x9f"
     "e_\xe9\x96\xa2\xe6\x95\xb0_\xf0\x9f\x94\xa5",
     "/src/app/\xc3\xbc.c", 8, 1},
    {"# 100%s \\ back", "/src/app/%n.c", 9, 1},
    {TRUNCATED_NAME, "", 0, 0},
};
static const char *const thread_names[] = {"main", "worker", "worker", "io \"pool\" <1>"};
static const char *const routes[] = {"/", "/search?q=a&b", "/caf\xc3\xa9 <menu>"};

/* Not an assertion of Check's, so that plain programs can use these profiles too. */
static void require(bool is_built)
{
    if (is_built)
        return;
    (void)fprintf(stderr, "Can't build the sample profile: %s\n", prof_last_error());
    abort();
}

uint32_t sample_random(uint64_t *state, uint32_t limit)
{
    *state = *state * 6364136223846793005u + 1442695040888963407u;
    return (uint32_t)(*state >> 33) % limit;
}

static uint32_t random_stack(prof_profile *profile, uint64_t *random)
{
    uint32_t node = ROOT_NODE;
    for (uint32_t depth = 0, wanted = 1 + sample_random(random, 10); depth < wanted; depth++) {
        /* Drawing twice favours the first functions, so that stacks share their roots and some recurse. */
        uint32_t choices = 1 + sample_random(random, ARRAY_LENGTH(functions) - 1);
        uint32_t index = depth > 0 ? sample_random(random, 4) ? sample_random(random, choices) : choices - 1
                         : sample_random(random, 20) ? 0
                                                     : ARRAY_LENGTH(functions) - 1;
        struct frame frame = {
            .function = profile_function(profile, functions[index]),
            .line = functions[index].line ? functions[index].line + sample_random(random, 3) : 0,
            .inlined = depth > 0 && strcmp(functions[index].name, "hash") == 0,
        };
        node = profile_node(profile, node, profile_frame(profile, frame));
    }
    return node;
}

static uint32_t random_context(prof_profile *profile, uint64_t *random)
{
    uint32_t thread = sample_random(random, ARRAY_LENGTH(thread_names));
    struct label labels[] = {{"route", routes[sample_random(random, ARRAY_LENGTH(routes))]}, {"tenant", "acme"}};
    struct context context = {.thread_id = 4100 + thread, .thread_name = thread_names[thread], .labels = labels};
    context.state = (enum run_state)(sample_random(random, 4) % STATE_COUNT);
    context.label_count = sample_random(random, 3);
    return profile_context(profile, context);
}

static void add_random_costs(prof_profile *profile, uint64_t *random)
{
    uint32_t node = random_stack(profile, random), context = random_context(profile, random);
    uint64_t values[MAX_METRICS] = {0};
    values[PROF_METRIC_SAMPLES] = 1 + sample_random(random, 20);
    values[PROF_METRIC_TIME] = values[PROF_METRIC_SAMPLES] * 1000000 + sample_random(random, 1000);
    values[PROF_METRIC_CALLS] = 1 + sample_random(random, 500);
    values[PROF_METRIC_ALLOC_COUNT] = sample_random(random, 3);
    values[PROF_METRIC_ALLOC_BYTES] = values[PROF_METRIC_ALLOC_COUNT] * (16 + sample_random(random, 100000));
    values[PROF_METRIC_LIVE_COUNT] = values[PROF_METRIC_ALLOC_COUNT] / 2;
    values[PROF_METRIC_LIVE_BYTES] = values[PROF_METRIC_LIVE_COUNT] * values[PROF_METRIC_ALLOC_BYTES] / 2;
    values[PROF_METRIC_LOCK_COUNT] = sample_random(random, 5) / 3;
    values[PROF_METRIC_LOCK_WAIT] = values[PROF_METRIC_LOCK_COUNT] * (1000 + sample_random(random, 900000));
    FOR_EACH_METRIC(id)
        profile_add(profile, node, context, profile_metric_index(profile, id), values[id]);
}

static void add_random_durations(prof_profile *profile, struct durations durations, uint64_t *random)
{
    struct duration_bucket buckets[6];
    for (size_t i = 0; i < ARRAY_LENGTH(buckets); i++) {
        durations.max_ns = 2 * durations.max_ns + 1000 + sample_random(random, 50000);
        buckets[i] = (struct duration_bucket){durations.max_ns - 100, 1 + sample_random(random, 1000u >> 2 * i | 1)};
    }
    durations.buckets = buckets;
    durations.bucket_count = ARRAY_LENGTH(buckets);
    profile_add_durations(profile, &durations);
}

static void fill_heading(prof_profile *profile)
{
    uint64_t time = profile_sum_by_id(profile, PROF_METRIC_TIME);
    profile->heading = (struct heading){
        .program = profile_string(profile, "/opt/app/my server"),
        .pid = 4100,
        .start_unix_ns = 1700000000123456789u,
        .elapsed_ns = time / 4 + 1000,
        .cpu_ns = time / 4 * 3,
        .passes = 3,
        .mode = PROF_MODE_COUNT,
        .clock = PROF_CLOCK_WALL,
        .engine = profile_string(profile, "timer"),
        .engine_reason = profile_string(profile, "perf: perf_event_paranoid is 4"),
        .focus = profile_string(profile, "main"),
        .overhead_ns = 123456,
        .heap_interval = 1,
    };
}

prof_profile *sample_profile(uint64_t seed, size_t stack_count)
{
    prof_profile *profile = profile_create();
    require(profile != NULL);
    profile_module(profile, (struct module){"/opt/app/my server", "0123456789abcdef0123456789abcdef01234567"});
    profile_module(profile, (struct module){"/lib/libc.so.6", "fedcba98"});
    FOR_EACH_METRIC(id)
        profile_metric(profile, id, id != PROF_METRIC_TIME && id != PROF_METRIC_SAMPLES);
    for (size_t i = 0; i < stack_count; i++)
        add_random_costs(profile, &seed);
    for (uint32_t function = 1; function < profile->function_count && function < 5; function++)
        add_random_durations(profile, (struct durations){.function = function}, &seed);
    for (size_t i = 0; i < ARRAY_LENGTH(routes); i++)
        add_random_durations(profile, (struct durations){.label = {"route", routes[i]}}, &seed);
    profile_note_on(profile, NOTE_OTHER, "A note with <markup> & \"quotes\".");
    fill_heading(profile);
    require(profile_status(profile) == PROF_OK);
    return profile;
}

static uint32_t parse_frame(prof_profile *profile, char *text)
{
    const char *first = strsep(&text, ":"), *second = strsep(&text, ":");
    struct function function = {.name = second ? second : first, .file = second ? first : "", .line = second ? 1 : 0};
    struct frame frame = {.function = profile_function(profile, function),
                          .line = text ? (uint32_t)strtoul(text, NULL, 10) : 0};
    return profile_frame(profile, frame);
}

uint32_t sample_node(prof_profile *profile, const char *stack)
{
    char *copy = strdup(stack);
    uint32_t node = ROOT_NODE;
    for (char *rest = copy; rest;)
        node = profile_node(profile, node, parse_frame(profile, strsep(&rest, ";")));
    free(copy);
    require(node != ROOT_NODE);
    return node;
}

void sample_add_in(prof_profile *profile, struct context context, const char *stack, prof_metric metric, uint64_t value)
{
    size_t index = profile_metric(profile, metric, true);
    profile_add(profile, sample_node(profile, stack), profile_context(profile, context), index, value);
}

void sample_add(prof_profile *profile, const char *stack, prof_metric metric, uint64_t value)
{
    sample_add_in(profile, (struct context){0}, stack, metric, value);
}
