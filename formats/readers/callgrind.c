/* The format of callgrind and cachegrind, as the chapter "Callgrind Format Specification" of Valgrind's manual has it.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"
#include "formats/callgrind.h"
#include "formats/readers/call_graph.h"
#include "formats/readers/readers.h"
#include "formats/readers/text_file.h"
#include "formats/values.h"
#include "model/metric.h"

#define MAX_EVENTS_READ (MAX_METRICS - 1) /* the calls are a metric too */
#define MAX_POSITIONS 3
#define MAX_NAMES 10000000u
#define MAX_ARCS 20000000u
#define UNKNOWN_PLACE "???"

/* Each has ids of its own. */
enum name_kind {
    NAME_OBJECT,
    NAME_FILE,
    NAME_FUNCTION,
    NAME_KINDS
};

struct name_id {
    uint64_t kind, id;
};

enum creator {
    BY_OTHER,
    BY_VALGRIND,
    BY_LIBPROF
};

struct callgrind_reader {
    struct text_file *file;
    struct call_graph graph;
    enum creator creator;

    struct table ids;
    const char **names; /* by id */
    size_t name_capacity;
    struct table variants; /* of functions' whole names */

    /* Of the part in hand. */
    size_t metrics[MAX_EVENTS_READ], event_count;
    size_t position_count, line_position;
    uint64_t sums[MAX_EVENTS_READ];
    bool lacks_totals;
    uint32_t context;

    const char *own[NAME_KINDS], *called[NAME_KINDS]; /* NULL until given */
    const char *line_file;                            /* differs from the function's in inlined code */
    uint32_t vertex;
    uint64_t positions[MAX_POSITIONS];
    bool is_in_call; /* the next line has its cost */
    uint64_t call_count;
};

static bool parse_number(struct word text, uint64_t *number)
{
    return word_to_number(text, take_prefix(&text, "0x") ? 16 : 10, number);
}

/* ---- Names ---- */

/* "name", "(12) name" which defines the id, or "(12)". */
static prof_status read_name(struct callgrind_reader *reader, enum name_kind kind, struct word text, const char **name)
{
    text = word_trimmed(text.start, text.length);
    struct word rest = text;
    struct name_id key = {.kind = kind};
    if (!take_prefix(&rest, "(") || !parse_number(take_until(&rest, ')'), &key.id))
        return text_file_name(reader->file, text, name);
    size_t known = reader->ids.count;
    uint32_t index;
    if (known == MAX_NAMES)
        return fail(PROF_ERR_INVALID, "it has more than the limit of %s names", format_count(MAX_NAMES).text);
    if (!ARRAY_RESERVE(reader->names, reader->name_capacity, known + 1) || !table_intern(&reader->ids, &key, &index))
        return fail_no_memory();
    prof_status status = PROF_OK;
    if (rest.length > 0)
        status = text_file_name(reader->file, word_trimmed(rest.start, rest.length), &reader->names[index]);
    else if (index == known && kind == NAME_FUNCTION)
        return fail(PROF_ERR_INVALID, "the id (%" PRIu64 ") has not been given a name", key.id);
    else if (index == known) /* pprof numbers the empty name of an unknown file */
        reader->names[index] = "";
    *name = reader->names[index];
    return status;
}

/* Callgrind writes f'2 for f inside itself, and f'g'h for f called from g from h. Rust's lifetimes follow a sign. */
static struct word without_variant(const struct callgrind_reader *reader, struct word name, bool *is_reentry)
{
    for (size_t i = 1; reader->creator == BY_VALGRIND && i + 1 < name.length; i++) {
        if (name.start[i] != '\'' || strchr("<& (,", name.start[i - 1]))
            continue;
        struct word rest = word_between(name.start + i + 1, word_end(name));
        *is_reentry = word_has_only(take_until(&rest, '\''), DIGITS);
        return (struct word){name.start, i};
    }
    return name;
}

/* Undoes what formats/callgrind.c does for callgrind_annotate's sake. */
static const char *plain_path(const struct callgrind_reader *reader, const char *path)
{
    if (!path || strcmp(path, UNKNOWN_PLACE) == 0 || (reader->creator == BY_LIBPROF && ends_with(path, NO_SOURCE)))
        return "";
    return starts_with(path, "/./") ? path + 2 : path;
}

static prof_status find_vertex(struct callgrind_reader *reader, const char *const names[NAME_KINDS], uint32_t *index)
{
    prof_profile *profile = reader->file->profile;
    bool is_reentry = false;
    struct function function = {.file = plain_path(reader, names[NAME_FILE])};
    function.module = profile_module(profile, (struct module){.path = plain_path(reader, names[NAME_OBJECT])});
    struct word name = without_variant(reader, word_of(names[NAME_FUNCTION]), &is_reentry);
    prof_status status =
        text_file_name(reader->file, word_equals(name, UNKNOWN_PLACE) ? word_of("") : name, &function.name);
    struct vertex vertex = {profile_function(profile, function), reader->context, 0, is_reentry};
    if (!table_intern(&reader->variants, &names[NAME_FUNCTION], &vertex.variant) ||
        !table_intern(&reader->graph.vertices, &vertex, index))
        return fail_no_memory();
    return status;
}

/* ---- The body ---- */

static prof_status fail_unknown_line(void)
{
    return fail(PROF_ERR_INVALID, "this is not a line of the callgrind format");
}

static prof_status read_call(struct callgrind_reader *reader, struct word value)
{
    if (!parse_number(take_token(&value), &reader->call_count))
        return fail_unknown_line();
    if (!reader->called[NAME_FUNCTION])
        return fail(PROF_ERR_INVALID, "no cfn= line names the function that is called");
    reader->is_in_call = true;
    return PROF_OK;
}

static prof_status read_specification(struct callgrind_reader *reader, struct word key, struct word value)
{
    const char *jump_target;
    const struct {
        const char *key;
        enum name_kind kind;
        const char **name;
    } keys[] = {
        {"fn", NAME_FUNCTION, &reader->own[NAME_FUNCTION]},
        {"cfn", NAME_FUNCTION, &reader->called[NAME_FUNCTION]},
        {"fl", NAME_FILE, &reader->own[NAME_FILE]},
        {"cfl", NAME_FILE, &reader->called[NAME_FILE]},
        {"fi", NAME_FILE, &reader->line_file},
        {"cfi", NAME_FILE, &reader->called[NAME_FILE]},
        {"fe", NAME_FILE, &reader->line_file},
        {"cob", NAME_OBJECT, &reader->called[NAME_OBJECT]},
        {"ob", NAME_OBJECT, &reader->own[NAME_OBJECT]},
        {"jfi", NAME_FILE, &jump_target},
        {"jfn", NAME_FUNCTION, &jump_target},
    };
    if (word_equals(key, "calls"))
        return read_call(reader, value);
    if (word_equals(key, "jump") || word_equals(key, "jcnd"))
        return PROF_OK;
    size_t i = 0;
    while (i < ARRAY_LENGTH(keys) && !word_equals(key, keys[i].key))
        i++;
    prof_status status =
        i < ARRAY_LENGTH(keys) ? read_name(reader, keys[i].kind, value, keys[i].name) : fail_unknown_line();
    if (status == PROF_OK && keys[i].name == &reader->own[keys[i].kind]) {
        reader->vertex = OWN_COST;
        if (keys[i].kind != NAME_OBJECT)
            reader->line_file = reader->own[NAME_FILE];
    }
    return status;
}

/* A number, or one relative to the last line's: +3, -2 or *. */
static bool parse_position(struct word text, uint64_t *position)
{
    uint64_t number = 0;
    bool up = take_prefix(&text, "+"), down = !up && take_prefix(&text, "-"), same = word_equals(text, "*");
    if (!same && !parse_number(text, &number))
        return false;
    *position = up || same ? *position + number : down ? *position - number : number;
    return true;
}

/* Costs that are left out stay 0, and cachegrind once wrote a point for that. */
static prof_status parse_costs(const struct callgrind_reader *reader, struct word text, uint64_t *costs)
{
    for (size_t i = 0; i < reader->event_count; i++) {
        struct word token = take_token(&text);
        if (token.length > 0 && !word_equals(token, ".") && (!parse_number(token, &costs[i]) || costs[i] > INT64_MAX))
            return fail(PROF_ERR_INVALID, "a cost is not a whole number from 0 to 2^63%s",
                        word_starts_with(token, "-") ? ". For a difference, give the two profiles to `prof diff`" : "");
    }
    if (take_token(&text).length > 0)
        return fail(PROF_ERR_INVALID, "there are more costs than the %zu events", reader->event_count);
    return PROF_OK;
}

static prof_status find_callee(struct callgrind_reader *reader, uint32_t *callee)
{
    const char **called = reader->called;
    called[NAME_OBJECT] = called[NAME_OBJECT] ? called[NAME_OBJECT] : reader->own[NAME_OBJECT];
    called[NAME_FILE] = called[NAME_FILE] ? called[NAME_FILE] : reader->line_file;
    prof_status status = find_vertex(reader, called, callee);
    called[NAME_OBJECT] = called[NAME_FILE] = NULL;
    return status;
}

static prof_status add_costs(struct callgrind_reader *reader, struct arc arc, const uint64_t *costs)
{
    /* Our [root] calls every stack, and our counts of calls are an event, or else made up. */
    bool is_ours = reader->creator == BY_LIBPROF;
    if (is_ours && strcmp(reader->own[NAME_FUNCTION], ROOT_FUNCTION) == 0)
        return PROF_OK;
    if (reader->graph.arcs.count == MAX_ARCS)
        return fail(PROF_ERR_INVALID, "it has more than the limit of %s lines and calls", format_count(MAX_ARCS).text);
    uint32_t index;
    bool ok = call_graph_arc(&reader->graph, arc, &index);
    for (size_t i = 0; ok && i < reader->event_count; i++) {
        ok = call_graph_add(&reader->graph, index, reader->metrics[i], costs[i]);
        reader->sums[i] = add_capped(reader->sums[i], arc.callee == OWN_COST ? costs[i] : 0);
    }
    if (ok && arc.callee != OWN_COST && !is_ours)
        ok = call_graph_add(&reader->graph, index, CALL_COUNTS, reader->call_count);
    return ok ? PROF_OK : fail_no_memory();
}

static prof_status read_cost_line(struct callgrind_reader *reader, struct word line)
{
    if (reader->event_count == 0 || !reader->own[NAME_FUNCTION])
        return fail(PROF_ERR_INVALID, "a cost comes before the %s line", reader->event_count ? "fn=" : "events:");
    for (size_t i = 0; i < reader->position_count; i++)
        if (!parse_position(take_token(&line), &reader->positions[i]))
            return fail_unknown_line();
    uint64_t costs[MAX_EVENTS_READ] = {0};
    prof_status status = parse_costs(reader, line, costs);
    if (status == PROF_OK && reader->vertex == OWN_COST)
        status = find_vertex(reader, reader->own, &reader->vertex);
    struct arc arc = {.from = reader->vertex, .callee = OWN_COST};
    if (status == PROF_OK && reader->is_in_call)
        status = find_callee(reader, &arc.callee);
    reader->is_in_call = false;
    reader->lacks_totals = true;
    /* A line of another file, inlined here, would be taken for one of the function's own. */
    if (reader->line_position < reader->position_count && reader->line_file == reader->own[NAME_FILE] &&
        reader->positions[reader->line_position] <= UINT32_MAX)
        arc.line = (uint32_t)reader->positions[reader->line_position];
    return status == PROF_OK ? add_costs(reader, arc, costs) : status;
}

/* ---- The headers ---- */

/* We write alloc_bytes as AllocBytes. */
static bool is_our_event(const char *event, const char *metric)
{
    for (; *metric; metric++)
        if (*metric != '_' && ascii_lower(*event++) != *metric)
            return false;
    return !*event;
}

static size_t declare_event(const struct callgrind_reader *reader, const char *event)
{
    prof_profile *profile = reader->file->profile;
    if (strcmp(event, "Ir") == 0)
        return profile_metric(profile, PROF_METRIC_INSTRUCTIONS, true);
    FOR_EACH_METRIC(id)
        if (reader->creator == BY_LIBPROF && is_our_event(event, metric_name(id)))
            return profile_metric(profile, id, id == PROF_METRIC_CALLS || id == PROF_METRIC_INSTRUCTIONS);
    return (reader->creator == BY_VALGRIND ? profile_exact_foreign_metric : profile_foreign_metric)(profile, event,
                                                                                                    UNIT_COUNT);
}

static prof_status check_part_is_whole(const struct callgrind_reader *reader)
{
    if (reader->is_in_call)
        return fail(PROF_ERR_INVALID, "a calls= line is not followed by its cost; the file is cut short or damaged");
    if (reader->lacks_totals && reader->creator != BY_OTHER)
        return fail(PROF_ERR_INVALID, "the line with the totals is missing; the file is cut short");
    return PROF_OK;
}

static prof_status read_events(struct callgrind_reader *reader, struct word value)
{
    prof_status status = check_part_is_whole(reader);
    memset(reader->sums, 0, sizeof reader->sums);
    reader->event_count = 0;
    for (struct word token; status == PROF_OK && (token = take_token(&value)).length > 0;) {
        const char *event;
        status = text_file_name(reader->file, token, &event);
        size_t metric = declare_event(reader, event);
        if (metric >= MAX_EVENTS_READ)
            return fail(PROF_ERR_INVALID, "it has more than the limit of %d events", MAX_EVENTS_READ);
        for (size_t i = 0; i < reader->event_count; i++)
            if (reader->metrics[i] == metric && profile_status(reader->file->profile) == PROF_OK)
                return fail(PROF_ERR_INVALID, "the event %s is listed twice", event);
        reader->metrics[reader->event_count++] = metric;
        if (status == PROF_OK)
            status = profile_status(reader->file->profile);
    }
    return status;
}

static prof_status read_positions(struct callgrind_reader *reader, struct word value)
{
    reader->position_count = 0;
    reader->line_position = MAX_POSITIONS;
    for (struct word token; (token = take_token(&value)).length > 0; reader->position_count++) {
        if (reader->position_count == MAX_POSITIONS ||
            !(word_equals(token, "line") || word_equals(token, "instr") || word_equals(token, "bb")))
            return fail(PROF_ERR_INVALID, "the positions are not some of instr, bb and line");
        if (word_equals(token, "line"))
            reader->line_position = reader->position_count;
    }
    return PROF_OK;
}

static prof_status read_totals(struct callgrind_reader *reader, struct word value)
{
    uint64_t totals[MAX_EVENTS_READ] = {0};
    prof_status status = parse_costs(reader, value, totals);
    if (status != PROF_OK || !reader->lacks_totals) /* some tools put it first */
        return status;
    reader->lacks_totals = false;
    for (size_t i = 0; i < reader->event_count; i++)
        if (totals[i] != reader->sums[i])
            return fail(PROF_ERR_INVALID,
                        "the costs of %s add up to %" PRIu64 ", but the total is %" PRIu64 "; the file is damaged",
                        reader->file->profile->metrics[reader->metrics[i]].name, reader->sums[i], totals[i]);
    return PROF_OK;
}

/* Cachegrind ends with its summary. Callgrind's comes first, and other tools' may be more than the costs. */
static prof_status read_summary(struct callgrind_reader *reader, struct word value)
{
    return reader->creator == BY_VALGRIND ? read_totals(reader, value) : PROF_OK;
}

static prof_status read_creator(struct callgrind_reader *reader, struct word value)
{
    reader->creator = word_starts_with(value, "callgrind-") ? BY_VALGRIND
                      : word_starts_with(value, "libprof ") ? BY_LIBPROF
                                                            : BY_OTHER;
    return text_file_name(reader->file, value, &reader->file->profile->heading.engine);
}

static prof_status read_version(struct callgrind_reader *reader, struct word value)
{
    (void)reader;
    struct word major = take_until(&value, '.');
    if (word_equals(major, "0") || word_equals(major, "1"))
        return PROF_OK;
    return fail(PROF_ERR_INVALID, "only version 1 of the callgrind format is read");
}

/* Its arguments may be secrets, and are left out. */
static prof_status read_command(struct callgrind_reader *reader, struct word value)
{
    struct word program = reader->creator == BY_LIBPROF ? value : take_token(&value);
    return text_file_name(reader->file, program, &reader->file->profile->heading.program);
}

static prof_status read_pid(struct callgrind_reader *reader, struct word value)
{
    uint64_t pid;
    reader->file->profile->heading.pid = parse_number(value, &pid) && pid <= UINT32_MAX ? (uint32_t)pid : 0;
    return PROF_OK;
}

static prof_status read_thread(struct callgrind_reader *reader, struct word value)
{
    uint64_t number;
    if (!parse_number(value, &number) || number > UINT32_MAX)
        return fail_unknown_line();
    struct context context = {.thread_id = (uint32_t)number, .thread_name = "thread"};
    reader->context = profile_context(reader->file->profile, context);
    reader->vertex = OWN_COST;
    return PROF_OK;
}

static prof_status read_description(struct callgrind_reader *reader, struct word value)
{
    prof_profile *profile = reader->file->profile;
    if (word_starts_with(value, "I1 cache:") && reader->creator == BY_OTHER)
        reader->creator = BY_VALGRIND; /* cachegrind has no creator: line */
    if (reader->creator != BY_LIBPROF)
        return PROF_OK;
    if (take_prefix(&value, "Mode: ")) {
        profile->heading.mode = word_starts_with(value, "trace") ? PROF_MODE_TRACE : 0;
        profile->heading.clock = take_suffix(&value, "wall clock")  ? PROF_CLOCK_WALL
                                 : take_suffix(&value, "cpu clock") ? PROF_CLOCK_CPU
                                                                    : 0;
    }
    const char *note = "";
    prof_status status = take_prefix(&value, "Note: ") ? text_file_name(reader->file, value, &note) : PROF_OK;
    if (strcmp(note, CALLS_NOT_COUNTED) != 0)
        profile_note_on(profile, NOTE_OTHER, note);
    return status;
}

static const struct header {
    const char *key;
    prof_status (*read)(struct callgrind_reader *reader, struct word value); /* NULL for one that is passed over */
} headers[] = {
    {"events", read_events},   {"positions", read_positions}, {"totals", read_totals}, {"summary", read_summary},
    {"creator", read_creator}, {"version", read_version},     {"cmd", read_command},   {"pid", read_pid},
    {"thread", read_thread},   {"desc", read_description},    {"part", NULL},          {"event", NULL},
};

/* Takes the key and its colon off the line. NULL if it has none of these. */
static const struct header *take_header(struct word *line)
{
    for (const struct header *header = headers; header < headers + ARRAY_LENGTH(headers); header++) {
        struct word value = *line;
        if (take_prefix(&value, header->key) && take_prefix(&value, ":")) {
            *line = word_trimmed(value.start, value.length);
            return header;
        }
    }
    return NULL;
}

static bool says_nothing(struct word line)
{
    return line.length == 0 || *line.start == '#';
}

static prof_status read_line(struct callgrind_reader *reader, struct word line)
{
    if (says_nothing(line))
        return PROF_OK;
    if (strchr(DIGITS "+-*", *line.start))
        return read_cost_line(reader, line);
    if (reader->is_in_call)
        return check_part_is_whole(reader);
    const struct header *header = take_header(&line);
    if (header)
        return header->read ? header->read(reader, line) : PROF_OK;
    struct word key = take_until(&line, '=');
    return read_specification(reader, key, line);
}

static prof_status read_file(struct text_file *file)
{
    struct callgrind_reader reader = {
        .file = file,
        .graph = call_graph_open(),
        .ids.item_size = sizeof(struct name_id),
        .variants.item_size = sizeof(const char *),
        .position_count = 1,
        .vertex = OWN_COST,
    };
    prof_status status = PROF_OK;
    for (struct word line; status == PROF_OK && text_file_next(file, &line);)
        status = read_line(&reader, word_trimmed(line.start, line.length));
    if (status == PROF_OK)
        status = check_part_is_whole(&reader);
    if (status == PROF_OK) {
        file->line_number = 0;
        bool is_empty = reader.graph.arcs.count == 0;
        status =
            is_empty ? fail(PROF_ERR_INVALID, "this callgrind file holds no costs") : profile_status(file->profile);
    }
    if (status == PROF_OK)
        status = call_graph_unfold(&reader.graph, file->profile);
    call_graph_close(&reader.graph);
    table_free(&reader.ids);
    table_free(&reader.variants);
    free(reader.names);
    return status;
}

prof_status callgrind_read(const void *bytes, size_t size, const char *name, prof_profile **profile)
{
    return text_file_read(bytes, size, name, read_file, profile);
}

/* The first line is optional, but the headers always come to "events:". */
bool callgrind_recognises(const void *bytes, size_t size)
{
    struct text_file file = text_file_of(bytes, size);
    for (struct word line; text_file_next(&file, &line);) {
        line = word_trimmed(line.start, line.length);
        if (word_equals(line, CALLGRIND_FIRST_LINE))
            return true;
        const struct header *header = take_header(&line);
        if (header ? header->read == read_events : !says_nothing(line))
            return header && !word_starts_with(line, ":"); /* a folded stack may start in the namespace `events` */
    }
    return false;
}
