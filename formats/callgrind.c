#include "formats/callgrind.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "formats/description.h"
#include "model/duplicate_functions.h"
#include "model/lookup.h"
#include "model/metric.h"
#include "model/nodes.h"
#include "model/table.h"

/* A line's own cost, or with a callee the cost of a call from it. Function 0 is a root that calls every stack. */
struct entry {
    uint32_t function;
    uint32_t line;
    uint32_t callee;
};

struct callgrind_writer {
    const prof_profile *profile;
    struct buffer *out;
    size_t calls; /* the metric */
    struct table entries;
    uint32_t *own_entry, *call_entry;       /* by node */
    uint64_t *costs;                        /* by entry, then metric */
    uint64_t *call_counts;                  /* by entry */
    struct table objects, files, functions; /* those named so far */
};

static uint32_t line_of_node(const prof_profile *profile, size_t node)
{
    const struct frame *frame = &profile->frames[profile->nodes[node].frame];
    return frame->line ? frame->line : profile->functions[frame->function].line;
}

/*
 * A call must have a count of at least 1. Counted calls have no line and sampled ones no count, so where there are
 * both they share an entry; apart, each sampled line would add a call that never was.
 */
static bool list_entries(struct callgrind_writer *writer)
{
    const prof_profile *profile = writer->profile;
    for (size_t node = ROOT_NODE + 1; node < profile->node_count; node++) {
        uint32_t parent = profile->nodes[node].parent, caller = node_function(profile, parent);
        uint32_t site = writer->calls == NO_METRIC ? line_of_node(profile, parent) : profile->functions[caller].line;
        struct entry own = {node_function(profile, node), line_of_node(profile, node), 0};
        struct entry call = {caller, site, own.function};
        if (!table_intern(&writer->entries, &own, &writer->own_entry[node]) ||
            !table_intern(&writer->entries, &call, &writer->call_entry[node]))
            return false;
    }
    return true;
}

static void add_to(uint64_t *sum, uint64_t value)
{
    *sum = add_capped(*sum, value);
}

/* Readers add up a function's incoming calls, so one into a function that is already active carries no cost. */
static void sum_metric(const struct callgrind_writer *writer, size_t metric, const bool *outermost, uint64_t *scratch)
{
    const prof_profile *profile = writer->profile;
    nodes_self(profile, metric, scratch);
    for (size_t node = ROOT_NODE + 1; node < profile->node_count; node++) {
        add_to(&writer->costs[writer->own_entry[node] * profile->metric_count + metric], scratch[node]);
        if (metric == writer->calls)
            add_to(&writer->call_counts[writer->call_entry[node]], scratch[node]);
    }
    nodes_accumulate(profile, scratch);
    for (size_t node = ROOT_NODE + 1; node < profile->node_count; node++)
        if (outermost[node])
            add_to(&writer->costs[writer->call_entry[node] * profile->metric_count + metric], scratch[node]);
}

static bool sum_entries(struct callgrind_writer *writer)
{
    const prof_profile *profile = writer->profile;
    writer->costs = calloc(writer->entries.count * profile->metric_count + 1, sizeof *writer->costs);
    writer->call_counts = calloc(writer->entries.count + 1, sizeof *writer->call_counts);
    uint32_t *functions = nodes_functions(profile);
    bool *outermost = functions ? nodes_outermost(profile, functions, profile->function_count) : NULL;
    uint64_t *scratch = calloc(profile->node_count, sizeof *scratch);
    bool ok = writer->costs && writer->call_counts && outermost && scratch;
    for (size_t metric = 0; ok && metric < profile->metric_count; metric++)
        sum_metric(writer, metric, outermost, scratch);
    free(functions);
    free(outermost);
    free(scratch);
    return ok;
}

/* The default metric comes first, since readers sort by that. */
static size_t metric_in_column(const prof_profile *profile, size_t column)
{
    return column == 0 ? profile->default_metric : column - (column <= profile->default_metric);
}

/* An event's name is a letter, then letters or digits: alloc_bytes becomes AllocBytes. */
static void write_event_name(struct buffer *out, const prof_profile *profile, size_t metric)
{
    if (!profile->metrics[metric].id)
        buffer_printf(out, "M%zu", metric + 1);
    bool starts_word = true;
    for (const char *at = profile->metrics[metric].name; *at; at++) {
        bool is_lower = *at >= 'a' && *at <= 'z';
        bool is_allowed = is_lower || (*at >= 'A' && *at <= 'Z') || (*at >= '0' && *at <= '9');
        if (is_allowed)
            buffer_append_char(out, (char)(is_lower && starts_word ? *at - 'a' + 'A' : *at));
        starts_word = !is_allowed;
    }
}

static void write_events(struct buffer *out, const prof_profile *profile)
{
    for (size_t metric = 0; metric < profile->metric_count; metric++) {
        buffer_append_text(out, "event: ");
        write_event_name(out, profile, metric);
        buffer_printf(out, " : %s%s\n", metric_title(&profile->metrics[metric]),
                      profile->metrics[metric].unit == UNIT_NANOSECONDS ? " (ns)" : "");
    }
    buffer_append_text(out, profile->metric_count ? "events:" : "events: Time");
    for (size_t column = 0; column < profile->metric_count; column++) {
        buffer_append_char(out, ' ');
        write_event_name(out, profile, metric_in_column(profile, column));
    }
    buffer_append_char(out, '\n');
}

static void write_sums(struct buffer *out, const prof_profile *profile, const char *key)
{
    buffer_printf(out, "%s: %" PRIu64, key, profile_sum(profile, profile->default_metric));
    for (size_t column = 1; column < profile->metric_count; column++)
        buffer_printf(out, " %" PRIu64, profile_sum(profile, metric_in_column(profile, column)));
    buffer_append_char(out, '\n');
}

static bool write_header(const struct callgrind_writer *writer)
{
    const prof_profile *profile = writer->profile;
    struct buffer *out = writer->out;
    struct description description;
    if (description_build(profile, &description) != PROF_OK)
        return false;
    buffer_append_text(out, CALLGRIND_FIRST_LINE "\nversion: 1\ncreator: libprof " PROF_VERSION "\n");
    if (profile->heading.pid)
        buffer_printf(out, "pid: %" PRIu32 "\n", profile->heading.pid);
    buffer_printf(out, "cmd: %s\n", *profile->heading.program ? profile->heading.program : UNKNOWN_NAME);
    for (size_t i = 0; i < description.line_count; i++)
        buffer_printf(out, "desc: %s: %s\n", description.lines[i].name, description.lines[i].text);
    for (size_t i = 0; i < description.note_count; i++)
        buffer_printf(out, "desc: Note: %s\n", description.notes[i]);
    if (writer->calls == NO_METRIC)
        buffer_append_text(out, "desc: Note: " CALLS_NOT_COUNTED "\n");
    buffer_append_text(out, "positions: line\n");
    write_events(out, profile);
    write_sums(out, profile, "summary");
    description_free(&description);
    return true;
}

/* Writes `key=(id)`. True the first time, when the name must follow. */
static bool write_id(struct buffer *out, const char *key, struct table *named, const void *item)
{
    size_t known = named->count;
    uint32_t index = 0;
    out->failed |= !table_intern(named, item, &index);
    buffer_printf(out, "%s=(%" PRIu32 ")%s", key, index + 1, index == known ? " " : "\n");
    return index == known;
}

/*
 * callgrind_annotate strips its working folder from a function's file but not from a callee's, and then takes them
 * for two functions. With "/." in front, an absolute path names the same file and is never stripped. A module that
 * stands in for a file gets a suffix, or it would be opened and annotated as source.
 */
static void write_function(struct callgrind_writer *writer, uint32_t function, bool is_callee)
{
    const prof_profile *profile = writer->profile;
    const char *object = profile->modules[profile->functions[function].module].path;
    const char *file = function_origin(profile, function);
    if (write_id(writer->out, is_callee ? "cob" : "ob", &writer->objects, &object))
        buffer_printf(writer->out, "%s\n", *object ? object : "???");
    if (write_id(writer->out, is_callee ? "cfi" : "fl", &writer->files, &file))
        buffer_printf(writer->out, "%s%s%s\n", *file == '/' ? "/." : "", *file ? file : "???",
                      *file && file == object ? NO_SOURCE : "");
    if (write_id(writer->out, is_callee ? "cfn" : "fn", &writer->functions, &function))
        buffer_printf(writer->out, "%s\n", function ? profile->functions[function].name : ROOT_FUNCTION);
}

/* A probe's counts hang from their callers alone, and the way from the root to those was never a call. */
static bool only_leads_to_counts(const struct callgrind_writer *writer, size_t index)
{
    const prof_profile *profile = writer->profile;
    for (size_t metric = 0; metric < profile->metric_count; metric++)
        if (metric != writer->calls && writer->costs[index * profile->metric_count + metric])
            return false;
    return profile->probe_count > 0 && writer->call_counts[index] == 0;
}

static void write_entry(struct callgrind_writer *writer, struct entry entry, size_t index)
{
    const prof_profile *profile = writer->profile;
    const uint64_t *costs = &writer->costs[index * profile->metric_count];
    size_t columns = profile->metric_count;
    while (columns > 0 && costs[metric_in_column(profile, columns - 1)] == 0)
        columns--;
    if (entry.callee && only_leads_to_counts(writer, index))
        return;
    if (entry.callee) {
        write_function(writer, entry.callee, true);
        buffer_printf(writer->out, "calls=%" PRIu64 " %" PRIu32 "\n",
                      writer->call_counts[index] ? writer->call_counts[index] : 1,
                      profile->functions[entry.callee].line);
    } else if (columns == 0 && !entry.line) { /* callgrind_annotate trips over a source file with no line */
        return;
    }
    buffer_printf(writer->out, "%" PRIu32 "%s", entry.line, columns ? "" : " 0");
    for (size_t column = 0; column < columns; column++)
        buffer_printf(writer->out, " %" PRIu64, costs[metric_in_column(profile, column)]);
    buffer_append_char(writer->out, '\n');
}

static int by_function_and_line(const void *left, const void *right, void *entries)
{
    const struct entry *a = (struct entry *)entries + *(const uint32_t *)left;
    const struct entry *b = (struct entry *)entries + *(const uint32_t *)right;
    if (a->function != b->function)
        return a->function < b->function ? -1 : 1;
    if (a->line != b->line)
        return a->line < b->line ? -1 : 1;
    return (a->callee > b->callee) - (a->callee < b->callee);
}

static bool write_body(struct callgrind_writer *writer)
{
    const struct entry *entries = writer->entries.items;
    uint32_t *order = calloc(writer->entries.count + 1, sizeof *order);
    if (!order)
        return false;
    for (uint32_t i = 0; i < writer->entries.count; i++)
        order[i] = i;
    qsort_r(order, writer->entries.count, sizeof *order, by_function_and_line, writer->entries.items);
    for (size_t i = 0; i < writer->entries.count; i++) {
        if (i == 0 || entries[order[i]].function != entries[order[i - 1]].function) {
            buffer_append_char(writer->out, '\n');
            write_function(writer, entries[order[i]].function, false);
        }
        write_entry(writer, entries[order[i]], order[i]);
    }
    free(order);
    buffer_append_char(writer->out, '\n');
    write_sums(writer->out, writer->profile, "totals");
    return true;
}

static prof_status write_joined(const prof_profile *profile, struct buffer *out)
{
    struct callgrind_writer writer = {
        .profile = profile,
        .out = out,
        .calls = profile_metric_index(profile, PROF_METRIC_CALLS),
        .entries.item_size = sizeof(struct entry),
        .own_entry = calloc(profile->node_count, sizeof *writer.own_entry),
        .call_entry = calloc(profile->node_count, sizeof *writer.call_entry),
        .objects.item_size = sizeof(const char *),
        .files.item_size = sizeof(const char *),
        .functions.item_size = sizeof(uint32_t),
    };
    bool ok = writer.own_entry && writer.call_entry && list_entries(&writer) && sum_entries(&writer) &&
              write_header(&writer) && write_body(&writer);
    table_free(&writer.entries);
    table_free(&writer.objects);
    table_free(&writer.files);
    table_free(&writer.functions);
    free(writer.own_entry);
    free(writer.call_entry);
    free(writer.costs);
    free(writer.call_counts);
    return ok ? buffer_status(out) : fail_no_memory();
}

prof_status callgrind_write(const prof_profile *profile, struct buffer *out)
{
    prof_profile view;
    prof_status status = duplicate_functions_join(profile, BY_FILE_AND_NAME, &view);
    if (status == PROF_OK)
        status = write_joined(&view, out);
    duplicate_functions_free(&view);
    return status;
}
