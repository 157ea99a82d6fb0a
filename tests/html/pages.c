/*
 * Prints a page for the browser to open: pages NAME [SOURCE-FILE]. The names are in profile_named.
 * `pages figures` and `pages range` print what the model makes of the tangle, and of a range of the traced profile, for
 * the page to agree with.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "formats/html/html.h"
#include "formats/values.h"
#include "model/summary.h"
#include "model/thinning.h"
#include "model/timeline_work.h"
#include "tests/html/shop.h"
#include "tests/model/sample.h"

static prof_profile *odd_profile(void)
{
    static const char *const names[] = {
        "</script><b>bold</b>",
        "<!--<script>",
        "say \"it's\" \\ &amp;",
        "a\u2028b",
        "bad\xff",
        "日本語",
        "__proto__",
        NULL,
    };
    const struct label label = {"<i>", "</option>"};
    const struct context context = {.thread_id = 1, .thread_name = "<u>", .labels = &label, .label_count = 1};
    prof_profile *profile = profile_create();
    profile->heading.program = profile_string(profile, "<s>odd");
    profile_note_on(profile, NOTE_OTHER, "<em>note</em>");
    add_stack(profile, "<q>.c", names, context, PROF_METRIC_TIME, MS);
    return profile;
}

static prof_profile *template_profile(void)
{
    prof_profile *profile = profile_create();
    const char *const *stack = STACK("main", "void sort<list<int, allocator<int> >, less<list<int> > >(list<int>&)");
    add_stack(profile, "", stack, (struct context){0}, PROF_METRIC_TIME, 2 * MS);
    stack = STACK("main", "void sort<list<long, allocator<long> >, less<list<long> > >(list<long>&)");
    add_stack(profile, "", stack, (struct context){0}, PROF_METRIC_TIME, MS);
    return profile;
}

static uint32_t node_in(prof_profile *profile, uint32_t parent, const char *name, const char *path)
{
    struct function function = {.name = name, .module = profile_module(profile, (struct module){.path = path})};
    return profile_node(profile, parent,
                        profile_frame(profile, (struct frame){profile_function(profile, function), .line = 0}));
}

/* Started through a link. Two queries reach `execute`, which has 37 callees with many calls. */
static prof_profile *database_profile(void)
{
    static const char program[] = "/opt/database-1.2", libc[] = "/lib/libc.so.6";
    prof_profile *profile = profile_create();
    profile->heading.program = profile_string(profile, "database");
    size_t time = profile_metric(profile, PROF_METRIC_TIME, true),
           calls = profile_metric(profile, PROF_METRIC_CALLS, true);
    uint32_t start = node_in(profile, node_in(profile, ROOT_NODE, "_start", program), "__libc_start_main", libc);
    uint32_t top = node_in(profile, node_in(profile, start, "__libc_start_call_main", libc), "main", program);
    for (uint64_t query = 1; query <= 2; query++) {
        uint32_t outer = node_in(profile, top, query == 1 ? "query_orders" : "query_domain", program);
        uint32_t execute = node_in(profile, node_in(profile, outer, "step", program), "execute", program);
        profile_add(profile, outer, 0, time, 100 * MS / query);
        for (unsigned i = 0; i < 37; i++) {
            char name[64];
            (void)snprintf(name, sizeof name, "operation_with_a_name_that_is_rather_long_%u", i);
            profile_add(profile, node_in(profile, execute, name, program), 0, time, query * MS);
            profile_add(profile, node_in(profile, execute, name, program), 0, calls, 464500);
        }
    }
    profile_add(profile, node_in(profile, top, "qsort", libc), 0, time, 39 * MS);
    profile_add(profile, top, 0, profile_metric(profile, PROF_METRIC_LOCK_WAIT, true), MS);
    profile_add(profile, top, 0, profile_metric(profile, PROF_METRIC_LOCK_COUNT, true), 7);
    return profile;
}

static uint32_t numbered_frame(prof_profile *profile, unsigned number, uint32_t line)
{
    char name[32];
    (void)snprintf(name, sizeof name, "function_%u", number);
    uint32_t function = profile_function(profile, (struct function){.name = name});
    return profile_frame(profile, (struct frame){.function = function, .line = line});
}

/* Each stack branches off an earlier one, or with `chain` goes on from the last. */
static prof_profile *random_profile(unsigned stacks, unsigned functions, unsigned new_frames, bool chain)
{
    unsigned seed = 1;
    prof_profile *profile = profile_create();
    size_t time = profile_metric(profile, PROF_METRIC_TIME, true);
    for (unsigned i = 0; i < stacks; i++) {
        size_t last = profile->node_count - 1;
        uint32_t node = (uint32_t)(chain ? last : (size_t)rand_r(&seed) % (last + 1));
        for (unsigned j = 0; j < new_frames; j++) {
            unsigned number = (unsigned)rand_r(&seed) % functions;
            node = profile_node(profile, node, numbered_frame(profile, number, 1 + i % 3));
        }
        profile_add(profile, node, 0, time, 1 + (uint64_t)rand_r(&seed) % (10 * MS));
    }
    return profile;
}

/* Calls that nest at random for about 2 ms, after a second of which no event was kept. */
static uint64_t add_call(prof_profile *profile, uint32_t caller, unsigned depth, uint64_t start, unsigned *seed)
{
    uint32_t context = profile_context(profile, (struct context){.thread_id = 1, .thread_name = "<b>"});
    uint32_t node = profile_node(profile, caller, numbered_frame(profile, depth + (unsigned)rand_r(seed) % 3, 0));
    uint64_t now = start + 500;
    for (int callees = depth < 7 ? 2 + rand_r(seed) % 3 : 0; callees > 0; callees--)
        now = add_call(profile, node, depth + 1, now, seed) + (uint64_t)rand_r(seed) % 300;
    profile_add_event(profile, (struct timeline_event){start, now - start, node, context, .kind = TIMELINE_CALL});
    profile_add(profile, node, context, profile_metric(profile, PROF_METRIC_TIME, true), 500);
    profile_add(profile, node, context, profile_metric(profile, PROF_METRIC_CALLS, true), 1);
    return now;
}

static prof_profile *traced_profile(void)
{
    unsigned seed = 1;
    prof_profile *profile = profile_create();
    profile->heading.mode = PROF_MODE_TRACE;
    profile->heading.start_unix_ns = SAMPLE_START_NS;
    profile->timeline.is_recorded = true;
    profile_add_event(profile, (struct timeline_event){SAMPLE_START_NS, 1000 * MS, .kind = TIMELINE_GAP});
    add_call(profile, ROOT_NODE, 0, SAMPLE_START_NS + 1000 * MS, &seed);
    timeline_sort(profile);
    return profile;
}

static prof_profile *frames_profile(void)
{
    prof_profile *profile = sample_frames();
    sample_add(profile, "main;load", PROF_METRIC_ALLOC_BYTES, 4096);
    return profile;
}

/* The heap spikes for a microsecond at 240 ms, and the wait for the lock has its holders. */
static prof_profile *peak_profile(void)
{
    prof_profile *profile = sample_frames();
    uint32_t heap = profile_event_name(profile, (struct label){.value = "live heap"});
    for (uint64_t i = 0; i < 2; i++)
        profile_add_event(profile, (struct timeline_event){SAMPLE_START_NS + 240 * MS + i * 1000, i ? 4096 : 3 << 20,
                                                           heap, .kind = TIMELINE_COUNTER});
    timeline_sort(profile);
    sample_add(profile, "main;load", PROF_METRIC_PEAK_BYTES, 3 << 20);
    const struct context locked = {.labels = &(struct label){LOCK_KEY, "table_lock"}, .label_count = 1};
    sample_add_in(profile, locked, "main;look_up;__gthread_mutex_lock", PROF_METRIC_LOCK_WAIT, 8 * MS);
    sample_add_in(profile, locked, "main;look_up;__gthread_mutex_lock", PROF_METRIC_LOCK_COUNT, 5);
    sample_add_in(profile, locked, "start;rehash", PROF_METRIC_LOCK_BLAME, 6 * MS);
    sample_add_in(profile, locked, "start;insert", PROF_METRIC_LOCK_BLAME, 2 * MS);
    return profile;
}

/* The heap is a thousandth of what is resident, and there are no lanes. With `sampled`, one thread's samples bunch. */
static prof_profile *memory_profile(bool sampled)
{
    prof_profile *profile = profile_create();
    profile->heading.start_unix_ns = SAMPLE_START_NS;
    profile->timeline.is_recorded = true;
    for (uint64_t i = 0; i < 4; i++) {
        uint32_t name = profile_event_name(profile, (struct label){.value = i % 2 ? "live heap" : "resident size"});
        profile_add_event(profile, (struct timeline_event){SAMPLE_START_NS + i / 2 * 100 * MS,
                                                           i % 2 ? 1 << 10 : 1 << 20, name, .kind = TIMELINE_COUNTER});
    }
    for (uint64_t i = 0; sampled && i < 20; i++)
        profile_add_event(profile, (struct timeline_event){SAMPLE_START_NS + 51 * MS + i, MS,
                                                           sample_node(profile, "main"), .kind = TIMELINE_SAMPLE});
    timeline_sort(profile);
    return profile;
}

static prof_profile *condensed_profile(void)
{
    prof_profile *profile = sample_frames();
    if (timeline_condense(profile, 800, 1) != PROF_OK)
        abort();
    return profile;
}

/* A make that waits for two compilers, of which the second ends before its first sample. */
static prof_profile *build_profile(void)
{
    static const char *const programs[] = {"make", "cc", "cc"}, *const commands[] = {"make", "cc '<b>.c'", "cc b.c"};
    static const uint64_t starts[] = {0, 10, 80}, ends[] = {100, 70, 81};
    prof_profile *profile = profile_create();
    profile->heading.start_unix_ns = SAMPLE_START_NS;
    profile->timeline.is_recorded = true;
    profile->process_count = 0;
    for (uint32_t i = 0; i < 3; i++) {
        struct profiled_process process = {.key = 1 + i,
                                           .pid = 20 + i,
                                           .program = programs[i],
                                           .parent_pid = i ? 20 : 0,
                                           .began_unix_ns = SAMPLE_START_NS + starts[i] * MS,
                                           .end_unix_ns = SAMPLE_START_NS + ends[i] * MS,
                                           .arguments = commands[i]};
        struct context context = {20 + i, programs[i], i ? STATE_RUNNING : STATE_WAITING,
                                  .process = profile_add_process(profile, process)};
        uint32_t resident = profile_event_name(profile, (struct label){.value = "resident size"});
        profile_add_event(profile,
                          (struct timeline_event){process.began_unix_ns, (i + 1) << 20, resident,
                                                  profile_context(profile, context), .kind = TIMELINE_COUNTER});
        for (uint64_t ms = starts[i] + 10; ms <= ends[i]; ms += 10) {
            sample_add_in(profile, context, i ? "compile" : "wait", PROF_METRIC_TIME, 10 * MS);
            profile_add_event(profile,
                              (struct timeline_event){SAMPLE_START_NS + ms * MS, 10 * MS,
                                                      sample_node(profile, i ? "compile" : "wait"),
                                                      profile_context(profile, context), .kind = TIMELINE_SAMPLE});
        }
    }
    timeline_sort(profile);
    return profile;
}

static prof_profile *profile_named(const char *name, const char *source)
{
    if (strcmp(name, "shop") == 0 || starts_with(name, "diff"))
        return shop_profile(source, 400);
    if (strcmp(name, "queued") == 0) {
        prof_profile *shop = shop_profile(source, 400);
        struct context queued = {.thread_id = 11, .thread_name = "worker", .state = STATE_QUEUED};
        add_stack(shop, source, STACK("work", "render"), queued, PROF_METRIC_TIME, 100 * MS);
        return shop;
    }
    if (strcmp(name, "odd") == 0)
        return odd_profile();
    if (strcmp(name, "template") == 0)
        return template_profile();
    if (strcmp(name, "database") == 0)
        return database_profile();
    if (strcmp(name, "frames") == 0)
        return frames_profile();
    if (strcmp(name, "condensed") == 0)
        return condensed_profile();
    if (strcmp(name, "peak") == 0)
        return peak_profile();
    if (starts_with(name, "memory"))
        return memory_profile(strcmp(name, "memory-sampled") == 0);
    if (strcmp(name, "build") == 0)
        return build_profile();
    if (strcmp(name, "traced") == 0 || strcmp(name, "range") == 0)
        return traced_profile();
    if (strcmp(name, "deep") == 0)
        return random_profile(100000, 1, 1, true);
    if (strcmp(name, "large") == 0)
        return random_profile(100000, 5000, 10, false);
    if (strcmp(name, "tangle") == 0 || strcmp(name, "figures") == 0)
        return random_profile(500, 30, 2, false);
    return profile_create();
}

static void append_cost(struct buffer *out, uint64_t cost, uint64_t whole)
{
    buffer_printf(out, "|%s %s", format_duration(cost).text, format_percent(cost, whole).text);
}

/* A line for each function, then for each call. */
static prof_status write_figures(const prof_profile *profile, struct buffer *out)
{
    struct summary summary;
    prof_status status = summary_build(profile, SUMMARY_EDGES, &summary);
    if (status != PROF_OK)
        return status;
    uint64_t whole = summary.function_costs[0][0].total;
    for (size_t i = 1; i < profile->function_count; i++) {
        buffer_append_text(out, profile->functions[i].name);
        append_cost(out, summary.function_costs[0][i].self, whole);
        append_cost(out, summary.function_costs[0][i].total, whole);
        buffer_append_char(out, '\n');
    }
    for (size_t i = 1; i < summary.edge_count; i++) {
        const struct edge *edge = &summary.edges[i];
        buffer_printf(out, "%s>%s", profile->functions[edge->caller].name, profile->functions[edge->callee].name);
        append_cost(out, summary.edge_costs[0][i].total, whole);
        buffer_append_char(out, '\n');
    }
    summary_free(&summary);
    return buffer_status(out);
}

static prof_status write_named(const char *name, const prof_profile *profile, struct buffer *out)
{
    if (strcmp(name, "figures") == 0)
        return write_figures(profile, out);
    if (strcmp(name, "range") == 0) {
        struct time_range range = {SAMPLE_START_NS + 1000123456, SAMPLE_START_NS + 1000654321};
        prof_profile *part;
        prof_status status = timeline_select(profile, range, false, &part);
        status = status == PROF_OK ? write_figures(part, out) : status;
        prof_profile_free(part);
        return status;
    }
    if (!starts_with(name, "diff"))
        return html_write(profile, out);
    prof_profile *after = shop_profile(profile->functions[1].file, 500);
    add_stack(after, profile->functions[1].file, STACK("work", "audit"), (struct context){0}, PROF_METRIC_TIME,
              30 * MS);
    add_stack(after, profile->functions[1].file, STACK("main:3", "walk", "copy"), (struct context){0}, PROF_METRIC_TIME,
              MS);
    struct diff diff;
    prof_status status = diff_build(strcmp(name, "diff-same") == 0 ? after : profile, after, NULL, &diff);
    if (status == PROF_OK)
        status = html_write_diff(&diff, strcmp(name, "diff-all") == 0, out);
    diff_free(&diff);
    prof_profile_free(after);
    return status;
}

int main(int argc, char **argv)
{
    if (argc < 2)
        return EXIT_FAILURE;
    prof_profile *profile = profile_named(argv[1], argc > 2 ? argv[2] : "");
    struct buffer out = {0};
    bool written = write_named(argv[1], profile, &out) == PROF_OK && fputs(buffer_text(&out), stdout) >= 0;
    buffer_free(&out);
    prof_profile_free(profile);
    return written ? EXIT_SUCCESS : EXIT_FAILURE;
}
