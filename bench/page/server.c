/*
 * Makes up the profiles of a server whose threads handle labelled requests, with zones and a heap's curve.
 * usage: server PERIODS SECONDS EVENTS STACKS writes period-N.pb.gz for each period, of about that many events.
 */
#include <stdio.h>
#include <stdlib.h>

#include "base/units.h"
#include "formats/pprof/pprof.h"
#include "model/timeline.h"

#define THREADS 8
#define FUNCTIONS 3000
#define EVENTS_PER_REQUEST 10
#define FIRST_START_NS (UINT64_C(1767225600) * NS_PER_S)

struct period {
    prof_profile *profile;
    uint64_t request_ns; /* a usual request and the wait after it */
    uint32_t stacks, *nodes;
    unsigned seed;
};

static uint32_t below(unsigned *seed, uint32_t limit)
{
    return (uint32_t)rand_r(seed) % limit;
}

/* The same stack for a number in every period. Each adds five frames to one with a lower number. */
static uint32_t stack_of(struct period *period, unsigned number)
{
    prof_profile *profile = period->profile;
    if (period->nodes[number])
        return period->nodes[number];
    uint32_t node = number ? stack_of(period, (number - 1) / 6) : ROOT_NODE;
    for (unsigned seed = number, frames = 0; frames < (number ? 5 : 1); frames++) {
        char name[32];
        (void)snprintf(name, sizeof name, "function_%u", below(&seed, FUNCTIONS));
        uint32_t function = profile_function(profile, (struct function){.name = name});
        node = profile_node(profile, node, profile_frame(profile, (struct frame){.function = function}));
    }
    return period->nodes[number] = node;
}

static void add_sample(struct period *period, struct context context, uint64_t end, uint64_t ns)
{
    prof_profile *profile = period->profile;
    uint32_t node = stack_of(period, below(&period->seed, 1 + below(&period->seed, period->stacks)));
    struct timeline_event event = {end - 1, ns, node, profile_context(profile, context), .kind = TIMELINE_SAMPLE};
    profile_add(profile, node, event.context, profile_metric(profile, PROF_METRIC_TIME, false), ns);
    profile_add_event(profile, event);
}

static void add_named(prof_profile *profile, struct context context, struct label name, struct timeline_event event)
{
    event.subject = profile_event_name(profile, name);
    event.context = profile_context(profile, context);
    event.is_slow = event.kind == TIMELINE_LABEL && event.value > profile->timeline.slow_ns;
    profile->timeline.slow_count += event.is_slow;
    profile_add_event(profile, event);
}

/* Returns when the next one begins. */
static uint64_t add_request(struct period *period, uint32_t thread, uint64_t start)
{
    static const struct label routes[] = {{"route", "/search"}, {"route", "/cart"}, {"route", "/home"}};
    static const char *const zones[] = {"parse", "query", "render"};
    prof_profile *profile = period->profile;
    const struct label *route = &routes[below(&period->seed, 3)];
    struct context context = {100 + thread, "worker", .labels = route, .label_count = 1};
    uint64_t now = start, stretch = below(&period->seed, 2000) ? 1 : 20;
    for (size_t zone = 0; zone < 3; zone++) {
        uint64_t ns = stretch * period->request_ns * (500 + below(&period->seed, 1000)) / 6000;
        add_named(profile, context, (struct label){"", zones[zone]},
                  (struct timeline_event){now, ns, .kind = TIMELINE_ZONE});
        add_sample(period, context, now += ns, ns);
    }
    add_named(profile, context, *route, (struct timeline_event){start, now - start, .kind = TIMELINE_LABEL});
    uint64_t bytes = (stretch * 20 << 20) + below(&period->seed, 1 << 22);
    add_named(profile, (struct context){0}, (struct label){"", "live heap"},
              (struct timeline_event){now, bytes, .kind = TIMELINE_COUNTER});
    for (enum run_state state = STATE_WAITING; state <= STATE_QUEUED; state++) {
        uint64_t ns = period->request_ns * (1 + below(&period->seed, state == STATE_WAITING ? 900 : 100)) / 1000;
        add_sample(period, (struct context){100 + thread, "worker", .state = state}, now += ns, ns);
    }
    return now;
}

static bool write_period(unsigned number, uint64_t ns, uint64_t events, uint32_t stacks)
{
    prof_profile *profile = profile_create();
    struct period period = {profile, ns / (events / THREADS / EVENTS_PER_REQUEST), stacks,
                            calloc(stacks, sizeof(uint32_t)), number};
    if (!profile || !period.nodes)
        abort();
    uint64_t start = FIRST_START_NS + number * ns;
    profile->heading.program = profile_string(profile, "server");
    profile->heading.clock = PROF_CLOCK_WALL;
    profile->heading.start_unix_ns = start;
    profile->heading.elapsed_ns = ns;
    profile->timeline.is_recorded = true;
    profile->timeline.slow_ns = 2 * period.request_ns;
    for (uint32_t thread = 0; thread < THREADS; thread++)
        for (uint64_t now = start; now < start + ns;)
            now = add_request(&period, thread, now);
    timeline_sort(profile);
    free(period.nodes);

    char path[32];
    (void)snprintf(path, sizeof path, "period-%u.pb.gz", number);
    struct buffer out = {0};
    FILE *file = pprof_write(profile, &out) == PROF_OK ? fopen(path, "w") : NULL;
    bool is_written = file && fwrite(out.data, 1, out.size, file) == out.size;
    is_written &= file && fclose(file) == 0;
    buffer_free(&out);
    prof_profile_free(profile);
    return is_written;
}

int main(int argc, char **argv)
{
    if (argc != 5)
        return EXIT_FAILURE;
    for (unsigned number = 0; number < strtoul(argv[1], NULL, 10); number++)
        if (!write_period(number, strtoull(argv[2], NULL, 10) * NS_PER_S, strtoull(argv[3], NULL, 10),
                          (uint32_t)strtoul(argv[4], NULL, 10)))
            return EXIT_FAILURE;
    return EXIT_SUCCESS;
}
