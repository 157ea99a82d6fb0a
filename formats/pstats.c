#include "formats/pstats.h"

#include <stdlib.h>
#include <string.h>

#include "model/duplicate_functions.h"
#include "model/lookup.h"
#include "model/metric.h"
#include "model/summary.h"

/* Python's marshal format. */
enum type_code {
    TYPE_DICT = '{',
    TYPE_DICT_END = '0',
    TYPE_TUPLE = '(',
    TYPE_SMALL_TUPLE = ')',
    TYPE_STRING = 'u',
    TYPE_INT = 'i',
    TYPE_LONG = 'l',
    TYPE_DOUBLE = 'g',
    FLAG_REFERENCED = 0x80,
};
#define LONG_DIGIT_BITS 15
#define KEY_ITEMS 3
#define NO_FILE "~"

struct pstats_writer {
    const prof_profile *profile;
    struct buffer *out;
    struct summary summary;
    size_t calls;
    uint32_t *first_edge; /* by callee; 0 ends a list */
    uint32_t *next_edge;
};

static void put_little_endian(struct buffer *out, uint64_t value, size_t size)
{
    unsigned char bytes[sizeof value];
    for (size_t i = 0; i < size; i++)
        bytes[i] = (unsigned char)(value >> 8 * i);
    buffer_append(out, bytes, size);
}

static void put_code_and_number(struct buffer *out, enum type_code code, uint64_t number)
{
    buffer_append_char(out, (char)code);
    put_little_endian(out, number, sizeof(uint32_t));
}

static void put_string(struct buffer *out, const char *text)
{
    put_code_and_number(out, TYPE_STRING, strlen(text));
    buffer_append_text(out, text);
}

static void put_integer(struct buffer *out, uint64_t value)
{
    if (value <= INT32_MAX) {
        put_code_and_number(out, TYPE_INT, value);
        return;
    }
    unsigned bits = 64 - (unsigned)__builtin_clzll(value);
    put_code_and_number(out, TYPE_LONG, (bits + LONG_DIGIT_BITS - 1) / LONG_DIGIT_BITS);
    for (; value > 0; value >>= LONG_DIGIT_BITS)
        put_little_endian(out, value & ((1u << LONG_DIGIT_BITS) - 1), sizeof(uint16_t));
}

static void put_amount(const struct pstats_writer *writer, uint64_t value)
{
    enum unit unit = writer->profile->metrics[writer->profile->default_metric].unit;
    bool is_time = unit == UNIT_NANOSECONDS || unit == UNIT_BILLIONTHS;
    double amount = (double)value / (is_time ? 1e9 : 1);
    uint64_t bits;
    memcpy(&bits, &amount, sizeof bits);
    buffer_append_char(writer->out, TYPE_DOUBLE);
    put_little_endian(writer->out, bits, sizeof bits);
}

static void put_key(const struct pstats_writer *writer, uint32_t function)
{
    const char *origin = function_origin(writer->profile, function);
    put_code_and_number(writer->out, TYPE_TUPLE, KEY_ITEMS);
    put_string(writer->out, *origin ? origin : NO_FILE);
    put_integer(writer->out, writer->profile->functions[function].line);
    put_string(writer->out, function ? writer->profile->functions[function].name : "[empty]");
}

/* A caller's entry has the two counts in the opposite order to a function's. */
static void put_callers(const struct pstats_writer *writer, uint32_t function)
{
    buffer_append_char(writer->out, TYPE_DICT);
    for (uint32_t edge = writer->first_edge[function]; edge; edge = writer->next_edge[edge]) {
        struct cost calls = cost_at(writer->summary.edge_costs, writer->calls, edge);
        struct cost cost = cost_at(writer->summary.edge_costs, writer->profile->default_metric, edge);
        put_key(writer, writer->summary.edges[edge].caller);
        put_code_and_number(writer->out, TYPE_TUPLE, 4);
        put_integer(writer->out, calls.self);
        put_integer(writer->out, calls.primitive);
        put_amount(writer, cost.self);
        put_amount(writer, cost.total);
    }
    buffer_append_char(writer->out, TYPE_DICT_END);
}

static void put_function(const struct pstats_writer *writer, uint32_t function)
{
    struct cost calls = cost_at(writer->summary.function_costs, writer->calls, function);
    struct cost cost = cost_at(writer->summary.function_costs, writer->profile->default_metric, function);
    put_key(writer, function);
    put_code_and_number(writer->out, TYPE_TUPLE, 5);
    put_integer(writer->out, calls.primitive);
    put_integer(writer->out, calls.self);
    put_amount(writer, cost.self);
    put_amount(writer, cost.total);
    put_callers(writer, function);
}

static bool matters(const struct pstats_writer *writer, struct cost *const costs[MAX_METRICS], size_t item)
{
    return cost_at(costs, writer->profile->default_metric, item).total || cost_at(costs, writer->calls, item).total;
}

static void list_callers(const struct pstats_writer *writer)
{
    for (uint32_t edge = 1; edge < writer->summary.edge_count; edge++) {
        struct edge ends = writer->summary.edges[edge];
        if (ends.caller && matters(writer, writer->summary.edge_costs, edge)) {
            writer->next_edge[edge] = writer->first_edge[ends.callee];
            writer->first_edge[ends.callee] = edge;
        }
    }
}

static void put_functions(const struct pstats_writer *writer)
{
    buffer_append_char(writer->out, TYPE_DICT);
    for (uint32_t function = 1; function < writer->profile->function_count; function++)
        if (matters(writer, writer->summary.function_costs, function))
            put_function(writer, function);
    if (!matters(writer, writer->summary.function_costs, 0))
        put_function(writer, 0); /* pstats refuses an empty dictionary */
    buffer_append_char(writer->out, TYPE_DICT_END);
}

static prof_status write_joined(const prof_profile *profile, struct buffer *out)
{
    struct pstats_writer writer = {
        .profile = profile, .out = out, .calls = profile_metric_index(profile, PROF_METRIC_CALLS)};
    prof_status status = summary_build(profile, SUMMARY_EDGES, &writer.summary);
    if (status != PROF_OK)
        return status;
    writer.first_edge = calloc(profile->function_count, sizeof *writer.first_edge);
    writer.next_edge = calloc(writer.summary.edge_count, sizeof *writer.next_edge);
    bool ok = writer.first_edge && writer.next_edge;
    if (ok) {
        list_callers(&writer);
        put_functions(&writer);
    }
    free(writer.first_edge);
    free(writer.next_edge);
    summary_free(&writer.summary);
    return ok ? buffer_status(out) : fail_no_memory();
}

prof_status pstats_write(const prof_profile *profile, struct buffer *out)
{
    prof_profile view;
    prof_status status = duplicate_functions_join(profile, BY_FILE_LINE_AND_NAME, &view);
    if (status == PROF_OK)
        status = write_joined(&view, out);
    duplicate_functions_free(&view);
    return status;
}

bool pstats_recognises(const void *bytes, size_t size)
{
    const unsigned char *start = bytes;
    if (size < 3 || (start[0] & ~FLAG_REFERENCED) != TYPE_DICT || start[2] != KEY_ITEMS)
        return false;
    return (start[1] & ~FLAG_REFERENCED) == TYPE_TUPLE || (start[1] & ~FLAG_REFERENCED) == TYPE_SMALL_TUPLE;
}
