/* The samples that `perf script` prints, into a profile. Each event has a metric of its periods, and one of samples. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"
#include "formats/readers/perf_lines.h"
#include "formats/readers/readers.h"
#include "formats/readers/text_file.h"
#include "model/metric.h"
#include "model/table.h"

#define MAX_PERF_EVENTS (MAX_METRICS / 2)
#define MAX_EVENT_NAME 200
#define THREAD_NAME_BYTES 15
#define LINES_TO_RECOGNISE 4

struct perf_event {
    const char *name; /* as printed */
    size_t amount, count;
    uint64_t samples;
};

/* A function is known by these; its file is the first that is seen, since perf gives only that of each address. */
struct symbol {
    const char *name, *object;
};

struct perf_reader {
    struct text_file *file;
    struct perf_event events[MAX_PERF_EVENTS];
    size_t event_count;
    struct table symbols;
    uint32_t *functions; /* by symbol */
    size_t function_capacity;

    enum {
        BETWEEN_SAMPLES,
        IN_SAMPLE,
        IN_OTHER_RECORD
    } place;
    struct perf_header header, first_header;
    struct perf_frame *frames; /* of the sample in hand */
    size_t frame_count, frame_capacity;

    uint64_t samples, first_ns, last_ns;
    bool has_headers, has_frames, has_callers, has_objects, has_losses;
};

static bool is_clock(const char *event)
{
    return starts_with(event, "cpu-clock") || starts_with(event, "task-clock");
}

static bool has_metric_named(const prof_profile *profile, const char *name)
{
    for (size_t i = 0; i < profile->metric_count; i++)
        if (strcmp(profile->metrics[i].name, name) == 0)
            return true;
    return false;
}

/* "cycles:Pu" and "cycles:u" count the same, so the letters that ask for precision are left out. */
static void name_metric(const char *event, char name[static MAX_EVENT_NAME + 1])
{
    const char *colon = strrchr(event, ':');
    bool has_modifiers = colon && word_has_only(word_of(colon + 1), "ukhIGHpPSDWe");
    size_t length = 0;
    for (const char *at = event; *at; at++)
        if (!has_modifiers || at <= colon || ascii_lower(*at) != 'p')
            name[length++] = *at;
    name[length - (has_modifiers && length > 0 && name[length - 1] == ':')] = '\0';
}

static void declare_metrics(prof_profile *profile, struct perf_event *event, bool has_period)
{
    bool is_time = is_clock(event->name) && profile_metric_index(profile, PROF_METRIC_SAMPLES) == NO_METRIC;
    event->amount = NO_METRIC;
    if (is_time) {
        profile->heading.clock = PROF_CLOCK_CPU;
        event->amount = has_period ? profile_metric(profile, PROF_METRIC_TIME, false) : NO_METRIC;
        event->count = profile_metric(profile, PROF_METRIC_SAMPLES, false);
        return;
    }
    char name[MAX_EVENT_NAME + 1], count[MAX_EVENT_NAME + sizeof SAMPLES_SUFFIX];
    name_metric(*event->name ? event->name : "events", name);
    snprintf(count, sizeof count, "%s" SAMPLES_SUFFIX, name);
    if (has_metric_named(profile, count)) {
        snprintf(name, sizeof name, "%s", event->name);
        snprintf(count, sizeof count, "%s" SAMPLES_SUFFIX, name);
    }
    if (has_period)
        event->amount = profile_foreign_metric(profile, name, is_clock(name) ? UNIT_NANOSECONDS : UNIT_COUNT);
    event->count = *event->name ? profile_foreign_metric(profile, count, UNIT_COUNT)
                                : profile_metric(profile, PROF_METRIC_SAMPLES, false);
}

static prof_status find_event(struct perf_reader *reader, struct perf_event **found)
{
    const char *name;
    prof_status status = text_file_name(reader->file, reader->header.event, &name);
    if (status != PROF_OK)
        return status;
    struct perf_event *event = reader->events;
    while (event < reader->events + reader->event_count && event->name != name)
        event++;
    if (event == reader->events + MAX_PERF_EVENTS || strlen(name) > MAX_EVENT_NAME)
        return fail(PROF_ERR_INVALID, "it is past the limit of %d events, with names of %d bytes", MAX_PERF_EVENTS,
                    MAX_EVENT_NAME);
    if (event == reader->events + reader->event_count) {
        reader->events[reader->event_count++].name = name;
        declare_metrics(reader->file->profile, event, reader->header.has_period);
    }
    if (reader->header.has_period != (event->amount != NO_METRIC))
        return fail(PROF_ERR_INVALID, "only some samples of the event \"%s\" have a period", name);
    *found = event;
    return PROF_OK;
}

/* Code without a symbol goes by its object, so that its addresses add up. Without -F sym, there are only those. */
static const char *name_unknown(prof_profile *profile, const struct perf_frame *frame, const char *object)
{
    char name[NAME_MAX + 32];
    const char *file = path_file_name(object);
    if (frame->symbol.length == 0)
        snprintf(name, sizeof name, "%.*s%s0x%llx", NAME_MAX, file, *file ? "+" : "",
                 (unsigned long long)frame->address);
    else
        snprintf(name, sizeof name, *file == '[' ? "%.*s" : "[%.*s]", NAME_MAX, *file ? file : "unknown");
    return profile_string(profile, name);
}

static prof_status add_frame(struct perf_reader *reader, const struct perf_frame *frame, uint32_t *node)
{
    prof_profile *profile = reader->file->profile;
    struct symbol symbol;
    const char *file;
    prof_status status = text_file_name(reader->file, frame->symbol, &symbol.name);
    if (status == PROF_OK)
        status = text_file_name(reader->file, frame->object, &symbol.object);
    if (status == PROF_OK)
        status = text_file_name(reader->file, frame->file, &file);
    if (status != PROF_OK)
        return status;
    if (!*symbol.name || strcmp(symbol.name, UNKNOWN_NAME) == 0)
        symbol.name = name_unknown(profile, frame, symbol.object);
    size_t known = reader->symbols.count;
    uint32_t index;
    if (!ARRAY_RESERVE(reader->functions, reader->function_capacity, known + 1) ||
        !table_intern(&reader->symbols, &symbol, &index))
        return fail_no_memory();
    if (index == known) {
        uint32_t module = profile_module(profile, (struct module){.path = symbol.object});
        reader->functions[index] = profile_function(profile, (struct function){symbol.name, file, 0, module});
    }
    uint32_t function = reader->functions[index];
    uint32_t line = profile->functions[function].file == file ? frame->line : 0;
    *node = profile_node(profile, *node, profile_frame(profile, (struct frame){function, line, frame->inlined, 0}));
    return PROF_OK;
}

static prof_status add_stack(struct perf_reader *reader, uint32_t *node)
{
    prof_status status = PROF_OK;
    for (size_t i = reader->frame_count; i-- > 0 && status == PROF_OK;) {
        struct perf_frame *frame = &reader->frames[i];
        /* perf also says "inlined" of a function that only has another name in the debug information. */
        frame->inlined &= i + 1 < reader->frame_count && frame[1].address == frame->address;
        if (frame->inlined)
            frame->object = frame[1].object;
        status = add_frame(reader, frame, node);
    }
    return status == PROF_OK ? text_file_check_size(reader->file, reader->frame_count) : status;
}

static prof_status add_sample(struct perf_reader *reader)
{
    prof_profile *profile = reader->file->profile;
    const struct perf_header *header = &reader->header;
    struct perf_event *event = NULL;
    struct context context = {.thread_id = header->thread_id};
    uint32_t node = ROOT_NODE;
    prof_status status = find_event(reader, &event);
    if (status == PROF_OK)
        status = text_file_name(reader->file, header->command, &context.thread_name);
    if (status == PROF_OK)
        status = add_stack(reader, &node);
    if (status != PROF_OK)
        return status;
    uint32_t index = profile_context(profile, context);
    profile_add(profile, node, index, event->count, 1);
    if (header->has_period)
        profile_add(profile, node, index, event->amount, header->period);
    event->samples++;
    if (reader->samples++ == 0 || header->time_ns < reader->first_ns)
        reader->first_ns = header->time_ns;
    reader->last_ns = header->time_ns > reader->last_ns ? header->time_ns : reader->last_ns;
    reader->has_frames |= reader->frame_count > 0;
    return PROF_OK;
}

static prof_status end_record(struct perf_reader *reader)
{
    prof_status status = reader->place == IN_SAMPLE ? add_sample(reader) : PROF_OK;
    reader->place = BETWEEN_SAMPLES;
    reader->frame_count = 0;
    return status;
}

static prof_status push_frame(struct perf_reader *reader, struct perf_frame frame)
{
    if (!ARRAY_RESERVE(reader->frames, reader->frame_capacity, reader->frame_count + 1))
        return fail_no_memory();
    reader->frames[reader->frame_count++] = frame;
    reader->has_objects |= frame.object.length > 0;
    return text_file_check_size(reader->file, reader->frame_count);
}

/* With -F ip,sym a call chain has no header. */
static prof_status read_chain_frame(struct perf_reader *reader, struct perf_frame frame)
{
    if (reader->place == BETWEEN_SAMPLES && reader->has_headers)
        return fail(PROF_ERR_INVALID, "this frame follows no sample's first line");
    if (reader->header.has_frame) /* it was the address of the data */
        reader->frame_count = 0;
    reader->header.has_frame = false;
    reader->place = IN_SAMPLE;
    reader->has_callers = true;
    return push_frame(reader, frame);
}

static prof_status fail_unknown_line(void)
{
    return fail(PROF_ERR_INVALID, "expected a sample or a frame as `perf script` prints them. Print it again with the "
                                  "default fields, and without perf's standard error");
}

static prof_status read_header(struct perf_reader *reader, const struct perf_header *header)
{
    prof_status status = end_record(reader);
    if (status != PROF_OK)
        return status;
    if (word_starts_with(header->event, "PERF_RECORD_")) {
        reader->has_losses |= word_starts_with(header->event, "PERF_RECORD_LOST");
        reader->place = IN_OTHER_RECORD;
        return PROF_OK;
    }
    if (reader->samples == 0)
        reader->first_header = *header;
    const struct perf_header *first = &reader->first_header;
    if (header->has_time != first->has_time || !header->event.length != !first->event.length ||
        (reader->samples > 0 && !reader->has_headers))
        return fail_unknown_line();
    reader->header = *header;
    reader->place = IN_SAMPLE;
    reader->has_headers = true;
    return header->has_frame ? push_frame(reader, header->frame) : PROF_OK;
}

static bool starts_chain_frame(struct word line)
{
    return word_starts_with(line, "\t");
}

/* A header of only a thread and a period could be any text, unless a call chain follows, or an empty one. */
static bool is_before_chain(const struct perf_reader *reader)
{
    struct text_file ahead = *reader->file;
    struct word next;
    return text_file_next(&ahead, &next) && (starts_chain_frame(next) || (next.length == 0 && reader->has_callers));
}

static bool is_comment(struct word line)
{
    return word_equals(line, "#") || word_starts_with(line, "# ");
}

static prof_status read_line(struct perf_reader *reader, struct word line)
{
    if (line.length == 0 || is_comment(line))
        return end_record(reader);
    struct perf_frame frame;
    if (starts_chain_frame(line) && reader->place == IN_OTHER_RECORD)
        return PROF_OK;
    if (starts_chain_frame(line) && perf_parse_frame(line, &frame))
        return read_chain_frame(reader, frame);
    struct perf_header header;
    bool is_header = perf_parse_header(line, &header);
    bool in_chain = reader->place == IN_SAMPLE && !reader->header.has_frame;
    /* The tab becomes spaces when the text is copied from a terminal. */
    if (in_chain && is_blank(*line.start) && !header.has_time && !header.event.length && perf_parse_frame(line, &frame))
        return read_chain_frame(reader, frame);
    struct perf_frame *last = reader->frame_count ? &reader->frames[reader->frame_count - 1] : &frame;
    frame = (struct perf_frame){0};
    if (!header.has_time && !header.has_frame && perf_parse_detail(line, last))
        return PROF_OK;
    return is_header || is_before_chain(reader) ? read_header(reader, &header) : fail_unknown_line();
}

/* The one object that some thread is named after, or "". */
static const char *find_program(const prof_profile *profile)
{
    const char *program = "", *thread = profile->contexts[profile->samples[1].context].thread_name;
    for (size_t i = 1; *thread && i < profile->module_count; i++)
        if (strncmp(path_file_name(profile->modules[i].path), thread, THREAD_NAME_BYTES) == 0)
            program = profile->modules[i].path;
    return program;
}

static void choose_default_metric(const struct perf_reader *reader)
{
    const struct perf_event *leading = reader->events;
    for (const struct perf_event *event = leading; event < reader->events + reader->event_count; event++) {
        bool is_busier = event->samples > leading->samples;
        if (is_clock(event->name) == is_clock(leading->name) ? is_busier : is_clock(event->name))
            leading = event;
    }
    reader->file->profile->default_metric = leading->amount != NO_METRIC ? leading->amount : leading->count;
}

static void describe(const struct perf_reader *reader)
{
    prof_profile *profile = reader->file->profile;
    profile->heading.program = find_program(profile);
    profile->heading.mode = PROF_MODE_SAMPLE;
    profile->heading.engine = profile_string(profile, "perf record");
    profile->heading.elapsed_ns = reader->last_ns - reader->first_ns;
    choose_default_metric(reader);
    if (reader->has_losses)
        profile_note_on(profile, NOTE_LOST, "perf lost some samples. Record with a larger -m, or a lower -F.");
    if (!reader->has_callers)
        profile_note_on(profile, NOTE_OTHER, "The samples have no callers. Record with perf record -g for those.");
    if (!*reader->events[0].name)
        profile_note_on(profile, NOTE_OTHER,
                        "The file does not name its events, so if perf recorded several, they are added up.");
    if (!reader->first_header.has_period && !strchr(reader->events[0].name, ':'))
        profile_note_on(profile, NOTE_BIAS,
                        "The file has no periods, so all samples weigh the same, though perf varies the period of "
                        "most events. Add period to the fields of perf script -F.");
}

static prof_status read_lines(struct perf_reader *reader)
{
    struct text_file *file = reader->file;
    prof_status status = PROF_OK;
    struct word line = {"", 0};
    while (status == PROF_OK && text_file_next(file, &line))
        status = read_line(reader, line);
    if (status != PROF_OK)
        return status;
    if (reader->has_objects && line.length > 0 && word_end(line) == file->end && !take_suffix(&line, ")") &&
        !perf_parse_detail(line, &(struct perf_frame){0}))
        return fail(PROF_ERR_INVALID, "the last line is not whole; the file is cut short");
    status = end_record(reader);
    if (status != PROF_OK)
        return status;
    file->line_number = 0;
    if (reader->samples == 0)
        return fail(PROF_ERR_INVALID, "this output of perf script holds no samples");
    if (!reader->has_frames)
        return fail(PROF_ERR_INVALID, "these samples of perf script name no code. Add ip,sym to the fields of its -F");
    status = profile_status(file->profile);
    if (status == PROF_OK)
        describe(reader);
    return status;
}

static prof_status read_file(struct text_file *file)
{
    struct perf_reader reader = {.file = file, .symbols.item_size = sizeof(struct symbol), .header.event = {"", 0}};
    prof_status status = read_lines(&reader);
    table_free(&reader.symbols);
    free(reader.functions);
    free(reader.frames);
    return status;
}

prof_status perf_script_read(const void *bytes, size_t size, const char *name, prof_profile **profile)
{
    return text_file_read(bytes, size, name, read_file, profile);
}

/* Folded stacks end in a count. Of perf's lines, only a tracepoint's and a bare address may. */
bool perf_script_recognises(const void *bytes, size_t size)
{
    struct text_file file = text_file_of(bytes, size);
    size_t seen = 0;
    for (struct word line; seen < LINES_TO_RECOGNISE && text_file_next(&file, &line);) {
        if (word_starts_with(line, "# captured on"))
            return true;
        if (line.length == 0 || is_comment(line))
            continue;
        seen++;
        struct perf_header header;
        struct word rest = line, last = take_last_token(&rest);
        bool may_be_folded = word_has_only(last, DIGITS ".") && take_token(&rest).length > 0;
        if (starts_chain_frame(line) && !may_be_folded && perf_parse_frame(line, &header.frame))
            return true;
        if (perf_parse_header(line, &header) &&
            (header.has_time ? header.event.length || !may_be_folded : header.has_frame && !may_be_folded))
            return true;
    }
    return false;
}
