#include "tests/html/shop.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static uint32_t frame_of(prof_profile *profile, const char *file, const char *text)
{
    const char *colon = strrchr(text, ':');
    char name[256];
    (void)snprintf(name, sizeof name, "%.*s", (int)(colon ? (size_t)(colon - text) : strlen(text)), text);
    uint32_t function = profile_function(profile, (struct function){.name = name, .file = file, .line = 1});
    uint32_t line = colon ? (uint32_t)strtoul(colon + 1, NULL, 10) : 0;
    return profile_frame(profile, (struct frame){.function = function, .line = line});
}

uint32_t add_stack(prof_profile *profile, const char *file, const char *const *names, struct context context,
                   prof_metric metric, uint64_t value)
{
    uint32_t node = ROOT_NODE;
    for (; *names; names++)
        node = profile_node(profile, node, frame_of(profile, file, *names));
    profile_add(profile, node, profile_context(profile, context), profile_metric(profile, metric, true), value);
    return node_function(profile, node);
}

static void add_latency(prof_profile *profile, uint32_t function, struct label label)
{
    struct duration_bucket buckets[] = {{1 * MS, 90}, {5 * MS, 7}, {20 * MS, 3}};
    profile_add_durations(
        profile, &(struct durations){
                     .function = function, .label = label, .max_ns = 25 * MS, .buckets = buckets, .bucket_count = 3});
}

prof_profile *shop_profile(const char *file, uint64_t parse_ms)
{
    static const struct label cart = {"route", "/cart"};
    const struct context first = {.thread_id = 10, .thread_name = "shop"};
    const struct context worker = {.thread_id = 11, .thread_name = "worker", .labels = &cart, .label_count = 1};
    const struct context idle = {.thread_id = 11, .thread_name = "worker", .state = STATE_WAITING};
    prof_profile *profile = profile_create();
    profile->heading.program = profile_string(profile, "shop");
    profile->heading.clock = PROF_CLOCK_WALL;
    profile->heading.elapsed_ns = 700 * MS;
    profile_note_on(profile, NOTE_OTHER, "The till was open.");

    const char *const *parsing = STACK("main:2", "serve:5", "parse:8");
    uint32_t parse = add_stack(profile, file, parsing, first, PROF_METRIC_TIME, (parse_ms - 100) * MS);
    add_stack(profile, file, STACK("main:2", "serve:6", "parse:9"), first, PROF_METRIC_TIME, 100 * MS);
    add_stack(profile, file, STACK("main:3", "walk", "visit", "walk"), first, PROF_METRIC_TIME, 150 * MS);
    add_stack(profile, file, STACK("main:3", "walk", "copy"), first, PROF_METRIC_TIME, 50 * MS);
    add_stack(profile, file, STACK("work", "render", "copy"), worker, PROF_METRIC_TIME, 120 * MS);
    add_stack(profile, file, STACK("work", "sleep"), idle, PROF_METRIC_TIME, (580 - parse_ms) * MS);
    add_stack(profile, file, parsing, first, PROF_METRIC_CALLS, 1234);
    add_stack(profile, file, STACK("work", "render"), worker, PROF_METRIC_ALLOC_BYTES, 3 << 20);
    add_latency(profile, parse, (struct label){"", ""});
    add_latency(profile, 0, cart);
    return profile;
}
