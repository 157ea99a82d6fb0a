#include "formats/pprof/samples.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"
#include "formats/pprof/read_limits.h"
#include "formats/pprof/timeline.h"
#include "formats/pprof/vocabulary.h"

/* One location of the stack that was read last, counted from the root. */
struct path_step {
    uint64_t id;
    uint32_t node;
    uint32_t depth;
};

struct sample_reader {
    struct decoder *decoder;
    const struct column *columns;
    size_t column_count;

    const uint8_t *place; /* of the sample in hand, whose fields follow */
    bool is_for_timeline; /* it has no values */
    uint64_t *ids;
    uint64_t values[MAX_METRICS];
    uint64_t weight_norm;
    uint64_t labels[MAX_LABELS][LABEL_FIELDS];
    size_t id_count, id_capacity, value_count, label_count;

    struct path_step *path;
    size_t path_count, path_capacity;
    uint64_t new_frames;

    struct table label_lists; /* of struct label_link: each list of labels that has been seen */
    uint32_t *contexts;       /* by list; 0 until made */
    size_t context_capacity;
    uint64_t checksum;

    struct sample *timeline_stacks;
    size_t timeline_stack_count, timeline_stack_capacity;
};

struct label_link {
    uint64_t previous, key, text, number;
};

static void take_ids(struct sample_reader *reader, struct span rest)
{
    struct source *source = &reader->decoder->source;
    for (uint64_t id; wire_next_varint(source, &rest, &id);) {
        if (reader->id_count == MAX_READ_DEPTH)
            source_fail(source, reader->place, "a stack is deeper than the limit of %d frames", MAX_READ_DEPTH);
        else if (!ARRAY_RESERVE(reader->ids, reader->id_capacity, reader->id_count + 1))
            source_fail_no_memory(source);
        else
            reader->ids[reader->id_count++] = id;
    }
}

static void take_values(struct sample_reader *reader, struct span rest)
{
    struct source *source = &reader->decoder->source;
    for (uint64_t value; wire_next_varint(source, &rest, &value); reader->value_count++) {
        if (value > INT64_MAX && reader->value_count < reader->column_count &&
            reader->columns[reader->value_count].scale)
            source_fail(source, reader->place,
                        "a sample has a negative value, as in a difference of two profiles; "
                        "give those two to `prof diff` instead");
        if (reader->value_count < MAX_METRICS)
            reader->values[reader->value_count] = value;
    }
}

static void take_label(struct sample_reader *reader, struct span bytes)
{
    struct source *source = &reader->decoder->source;
    if (reader->label_count == MAX_LABELS)
        source_fail(source, reader->place, "a sample has more labels than the limit of %d", MAX_LABELS);
    else
        wire_get_numbers(source, bytes, reader->labels[reader->label_count++], LABEL_FIELDS);
}

/* Takes the next sample in hand. */
static bool next_sample(struct sample_reader *reader, struct span *rest)
{
    struct source *source = &reader->decoder->source;
    struct field sample;
    do {
        if (!wire_next_field(source, rest, &sample))
            return false;
    } while (sample.number != PROFILE_SAMPLE && (sample.number != PROFILE_TIMELINE_STACK || !reader->decoder->ours));

    reader->is_for_timeline = sample.number == PROFILE_TIMELINE_STACK;
    reader->place = sample.bytes.at;
    reader->id_count = reader->value_count = reader->label_count = reader->weight_norm = 0;
    for (struct field field; wire_next_field(source, &sample.bytes, &field);) {
        if (field.number == SAMPLE_LOCATION)
            take_ids(reader, field.bytes);
        else if (field.number == SAMPLE_VALUE)
            take_values(reader, field.bytes);
        else if (field.number == SAMPLE_LABEL)
            take_label(reader, field.bytes);
        else if (field.number == SAMPLE_WEIGHT_NORM && reader->decoder->ours)
            reader->weight_norm = field.value;
    }
    if (reader->value_count != reader->column_count && !reader->is_for_timeline)
        source_fail(source, reader->place, "a sample has %zu values for %zu sample types; the file is damaged",
                    reader->value_count, reader->column_count);
    if (!ARRAY_RESERVE(reader->path, reader->path_capacity, reader->id_count + 1))
        source_fail_no_memory(source);
    return source->status == PROF_OK;
}

static bool descend(struct sample_reader *reader, struct path_step *step, bool build)
{
    struct decoder *decoder = reader->decoder;
    struct entry *location = decoder_location(decoder, step->id, reader->place);
    if (!location)
        return false;
    reader->new_frames += location->line_count;
    step->depth += location->line_count;
    if (step->depth > MAX_READ_DEPTH)
        source_fail(&decoder->source, reader->place, "a stack is deeper than the limit of %d frames", MAX_READ_DEPTH);
    const uint32_t *frames = build ? decoder_frames(decoder, location) : NULL;
    for (size_t i = frames ? location->line_count : 0; i > 0; i--)
        step->node = profile_node(decoder->profile, step->node, frames[i - 1]);
    return decoder->source.status == PROF_OK;
}

/* Follows the sample's stack from where it leaves the last one. Unless `build`, it only counts the frames. */
static uint32_t follow_stack(struct sample_reader *reader, bool build)
{
    size_t count = reader->id_count, level = 0;
    while (level < count && level < reader->path_count && reader->path[level].id == reader->ids[count - 1 - level])
        level++;
    struct path_step step = level > 0 ? reader->path[level - 1] : (struct path_step){.node = ROOT_NODE};
    for (; level < count; level++) {
        step.id = reader->ids[count - 1 - level];
        if (!descend(reader, &step, build))
            break;
        reader->path[level] = step;
    }
    reader->path_count = level;
    return step.node;
}

/* Whether the label says something that the context has a field for. */
static bool set_context_field(const struct decoder *decoder, struct label label, uint64_t number,
                              struct context *context)
{
    if (is_thread_name_key(label.key) && *label.value) {
        context->thread_name = label.value;
    } else if (is_thread_id_key(label.key) && number > 0 && number <= UINT32_MAX) {
        context->thread_id = (uint32_t)number;
    } else if (decoder->ours && strcmp(label.key, STATE_KEY) == 0) {
        for (enum run_state state = 0; state < STATE_COUNT; state++)
            context->state = strcmp(label.value, state_words[state]) == 0 ? state : context->state;
    } else if (decoder->ours && strcmp(label.key, PROCESS_KEY) == 0 && number > 0) {
        context->process = number < decoder->profile->process_count ? (uint32_t)number : 0;
    } else {
        return false;
    }
    return true;
}

static uint32_t make_context(struct sample_reader *reader)
{
    struct decoder *decoder = reader->decoder;
    struct label labels[MAX_LABELS];
    struct context context = {.labels = labels};
    for (size_t i = 0; i < reader->label_count; i++) {
        const uint64_t *fields = reader->labels[i];
        struct label label = {.key = decoder_string(decoder, fields[LABEL_KEY], reader->place)};
        label.value = decoder_string(decoder, fields[LABEL_TEXT], reader->place);
        bool numeric = !fields[LABEL_TEXT] && (fields[LABEL_NUMBER] || fields[LABEL_UNIT]);
        /* Heap profiles give each sample its block size as "bytes", which says nothing of whose work it is. */
        if (set_context_field(decoder, label, fields[LABEL_NUMBER], &context) ||
            (numeric && strcmp(label.key, "bytes") == 0))
            continue;
        if (numeric) {
            char digits[24];
            snprintf(digits, sizeof digits, "%" PRId64, (int64_t)fields[LABEL_NUMBER]);
            label.value = profile_string(decoder->profile, digits);
        }
        const char *unescaped = decoder->ours ? after_prefix(label.key, KEY_ESCAPE) : NULL;
        labels[context.label_count++] = (struct label){unescaped ? unescaped : label.key, label.value};
    }
    return profile_context(decoder->profile, context);
}

/* Most samples repeat a list of labels, which is then found without looking at its text. */
static uint32_t find_context(struct sample_reader *reader)
{
    if (reader->label_count == 0)
        return 0;
    uint32_t list = 0;
    for (size_t i = 0; i < reader->label_count; i++) {
        const uint64_t *fields = reader->labels[i];
        struct label_link link = {i ? list + 1 : 0, fields[LABEL_KEY], fields[LABEL_TEXT], fields[LABEL_NUMBER]};
        size_t known = reader->label_lists.count;
        if (!ARRAY_RESERVE(reader->contexts, reader->context_capacity, known + 1) ||
            !table_intern(&reader->label_lists, &link, &list)) {
            source_fail_no_memory(&reader->decoder->source);
            return 0;
        }
        reader->contexts[known] = 0;
    }
    if (!reader->contexts[list])
        reader->contexts[list] = make_context(reader);
    return reader->contexts[list];
}

static void add_sample(struct sample_reader *reader)
{
    uint32_t node = follow_stack(reader, true);
    uint32_t context = find_context(reader);
    for (size_t i = 0; i < reader->column_count; i++) {
        uint64_t value;
        if (__builtin_mul_overflow(reader->values[i], reader->columns[i].scale, &value))
            value = INT64_MAX;
        profile_add(reader->decoder->profile, node, context, reader->columns[i].metric, value);
        reader->checksum += reader->values[i];
    }
    double norm = (double)reader->weight_norm;
    profile_add_weight_squares(reader->decoder->profile, node, context, norm * norm);
}

static void add_timeline_stack(struct sample_reader *reader)
{
    struct sample stack = {.node = follow_stack(reader, true)};
    stack.context = find_context(reader);
    if (reader->timeline_stack_count == MAX_ENTRIES)
        source_fail(&reader->decoder->source, reader->place, "the timeline has more stacks than the limit of %d",
                    MAX_ENTRIES);
    else if (ARRAY_RESERVE(reader->timeline_stacks, reader->timeline_stack_capacity, reader->timeline_stack_count + 1))
        reader->timeline_stacks[reader->timeline_stack_count++] = stack;
    else
        source_fail_no_memory(&reader->decoder->source);
}

/* Counting is many times faster than building, and takes no memory. */
static void check_expansion(struct sample_reader *reader, uint64_t frame_limit)
{
    for (struct span rest = reader->decoder->whole; next_sample(reader, &rest);) {
        follow_stack(reader, false);
        if (reader->new_frames > frame_limit)
            source_fail(&reader->decoder->source, reader->place,
                        "its stacks expand to more than %" PRIu64 " frames, the limit for a file of its size",
                        frame_limit);
    }
    reader->path_count = 0;
}

uint64_t samples_read(struct decoder *decoder, const struct column *columns, uint64_t frame_limit)
{
    struct sample_reader *reader = calloc(1, sizeof *reader);
    if (!reader) {
        source_fail_no_memory(&decoder->source);
        return 0;
    }
    reader->decoder = decoder;
    reader->columns = columns;
    reader->column_count = decoder->tables[PROFILE_SAMPLE_TYPE].count;
    reader->label_lists.item_size = sizeof(struct label_link);
    check_expansion(reader, frame_limit);
    for (struct span rest = decoder->whole; next_sample(reader, &rest);)
        (reader->is_for_timeline ? add_timeline_stack : add_sample)(reader);
    if (decoder->ours)
        timeline_read(decoder, reader->timeline_stacks, reader->timeline_stack_count);

    uint64_t checksum = reader->checksum;
    free(reader->timeline_stacks);
    free(reader->ids);
    free(reader->path);
    free(reader->contexts);
    table_free(&reader->label_lists);
    free(reader);
    return checksum;
}

bool samples_have_negative(struct decoder *decoder, uint32_t columns)
{
    struct source *source = &decoder->source;
    struct span rest = decoder->whole;
    for (struct field sample; wire_next_field(source, &rest, &sample);) {
        size_t column = 0;
        for (struct field field; sample.number == PROFILE_SAMPLE && wire_next_field(source, &sample.bytes, &field);)
            for (uint64_t value; field.number == SAMPLE_VALUE && wire_next_varint(source, &field.bytes, &value);
                 column++)
                if (value > INT64_MAX && column < MAX_METRICS && columns >> column & 1)
                    return true;
    }
    return false;
}
