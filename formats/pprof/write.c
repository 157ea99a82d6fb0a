/* The model as a pprof file: its sample types, samples and comments. The tables are encoder.c's. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "formats/pprof/encoder.h"
#include "formats/pprof/gzip.h"
#include "formats/pprof/records.h"
#include "formats/pprof/schema.h"
#include "formats/pprof/timeline.h"
#include "formats/pprof/vocabulary.h"
#include "formats/pprof/wire.h"
#include "model/metric.h"
#include "model/precision.h"
#include "model/processes.h"

/* Pyroscope cuts the innermost frames off a deeper stack. */
#define PYROSCOPE_MAX_FRAMES 1000

struct pprof_writer {
    const prof_profile *profile;
    struct pprof_options options;
    struct encoder encoder;
    size_t columns[MAX_METRICS]; /* the metrics that are written, in the file's order */
    size_t column_count;
    const char *type_names[MAX_METRICS]; /* by metric; NULL if it is left out */
    struct buffer labels;                /* each context's, encoded once */
    struct label_bytes {
        size_t start, size;
    } * labels_of;
    struct buffer sample, numbers; /* scratch */
    uint64_t checksum;
    bool lost_frames;
    struct buffer out;
};

static bool is_type_name_taken(const struct pprof_writer *writer, const char *name)
{
    for (size_t i = 0; i < writer->profile->metric_count; i++) {
        if (writer->type_names[i] && strcmp(writer->type_names[i], name) == 0)
            return true;
    }
    return false;
}

/* Readers choose a sample type by its name, so no two may share one. */
static void name_type(struct pprof_writer *writer, size_t metric)
{
    const prof_profile *profile = writer->profile;
    const char *plain = sample_type_of(&profile->metrics[metric], profile->heading.clock, writer->options.dialect).name;
    const char *name = plain;
    for (unsigned number = 2; is_type_name_taken(writer, name) && !writer->encoder.entries.failed; number++) {
        buffer_printf(&writer->encoder.text, "%s_%u", plain, number);
        name = encoder_take_text(&writer->encoder);
    }
    writer->type_names[metric] = name;
}

static bool is_chosen(const struct pprof_writer *writer, size_t metric)
{
    const prof_profile *profile = writer->profile;
    return metric < profile->metric_count && (!writer->options.metrics || (writer->options.metrics >> metric & 1)) &&
           sample_type_of(&profile->metrics[metric], profile->heading.clock, writer->options.dialect).name;
}

/* The default goes last, where readers that ignore default_sample_type look. */
static void choose_columns(struct pprof_writer *writer)
{
    const prof_profile *profile = writer->profile;
    for (size_t i = 0; i < profile->metric_count; i++) {
        if (is_chosen(writer, i) && i != profile->default_metric)
            writer->columns[writer->column_count++] = i;
        if (is_chosen(writer, i) && profile->metrics[i].id)
            name_type(writer, i);
    }
    if (is_chosen(writer, profile->default_metric))
        writer->columns[writer->column_count++] = profile->default_metric;
    for (size_t i = 0; i < profile->metric_count; i++) {
        if (is_chosen(writer, i) && !profile->metrics[i].id)
            name_type(writer, i);
    }
}

static void put_value_type(struct pprof_writer *writer, unsigned field, struct value_type type)
{
    uint64_t fields[VALUE_TYPE_FIELDS] = {[VALUE_TYPE_NAME] = encoder_string(&writer->encoder, type.name)};
    fields[VALUE_TYPE_UNIT] = encoder_string(&writer->encoder, type.unit);
    wire_put_numbers(&writer->out, field, fields, VALUE_TYPE_FIELDS);
}

/* Only informs: the values are scaled already, and the sampler's rate may have varied. */
static uint64_t mean_sampling_interval(const prof_profile *profile, struct value_type type)
{
    if (strcmp(type.unit, "bytes") == 0)
        return profile->heading.heap_interval;
    uint64_t samples = profile_sum_by_id(profile, PROF_METRIC_SAMPLES);
    if (strcmp(type.unit, "nanoseconds") != 0 || samples == 0)
        return 1;
    return profile_sum_by_id(profile, PROF_METRIC_TIME) / samples;
}

static void put_sample_types(struct pprof_writer *writer)
{
    const prof_profile *profile = writer->profile;
    if (writer->column_count == 0) {
        /* pprof refuses a file without one. */
        put_value_type(writer, PROFILE_SAMPLE_TYPE, (struct value_type){"samples", "count"});
        return;
    }
    for (size_t i = 0; i < writer->column_count; i++) {
        size_t metric = writer->columns[i];
        const char *unit = sample_type_of(&profile->metrics[metric], profile->heading.clock, PPROF_FILE).unit;
        put_value_type(writer, PROFILE_SAMPLE_TYPE, (struct value_type){writer->type_names[metric], unit});
    }
    size_t last = writer->columns[writer->column_count - 1];
    struct value_type period = period_type_of(&profile->metrics[last], profile->heading.clock);
    put_value_type(writer, PROFILE_PERIOD_TYPE, period);
    wire_put_number(&writer->out, PROFILE_PERIOD, mean_sampling_interval(profile, period));
    wire_put_number(&writer->out, PROFILE_DEFAULT_SAMPLE_TYPE,
                    encoder_string(&writer->encoder, writer->type_names[last]));
}

static void put_label(struct pprof_writer *writer, struct buffer *out, const char *key, const char *text,
                      uint64_t number)
{
    uint64_t fields[LABEL_FIELDS] = {[LABEL_KEY] = encoder_string(&writer->encoder, key), [LABEL_NUMBER] = number};
    fields[LABEL_TEXT] = encoder_string(&writer->encoder, text);
    wire_put_numbers(out, SAMPLE_LABEL, fields, LABEL_FIELDS);
}

void pprof_append_pyroscope_key(struct buffer *out, const char *key)
{
    static const char allowed[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";
    if (!*key || !strchr(allowed, *key) || (*key >= '0' && *key <= '9'))
        buffer_append_text(out, "label_");
    for (; *key; key++)
        buffer_append(out, strchr(allowed, *key) ? key : "_", 1);
}

bool pprof_uploads_label(struct label label)
{
    return strcmp(label.key, LOCK_KEY) != 0 || strstr(label.value, "0x") == NULL;
}

static const char *user_key(struct pprof_writer *writer, const char *key)
{
    struct encoder *encoder = &writer->encoder;
    if (writer->options.dialect == PPROF_PYROSCOPE) {
        pprof_append_pyroscope_key(&encoder->text, key);
        key = encoder_take_text(encoder);
    }
    if (!key_needs_escape(key))
        return key;
    buffer_printf(&encoder->text, "%s%s", writer->options.dialect == PPROF_PYROSCOPE ? "label_" : KEY_ESCAPE, key);
    return encoder_take_text(encoder);
}

static void encode_labels(struct pprof_writer *writer, const struct context *context, struct buffer *out)
{
    bool datadog = writer->options.dialect == PPROF_DATADOG;
    if (*context->thread_name)
        put_label(writer, out, datadog ? DATADOG_THREAD_NAME_KEY : THREAD_NAME_KEY, context->thread_name, 0);
    if (context->thread_id && writer->options.dialect != PPROF_PYROSCOPE)
        put_label(writer, out, datadog ? DATADOG_THREAD_ID_KEY : THREAD_ID_KEY, "", context->thread_id);
    if (context->state != STATE_RUNNING || writer->profile->heading.clock == PROF_CLOCK_WALL)
        put_label(writer, out, STATE_KEY, state_words[context->state], 0);
    if (context->process)
        put_label(writer, out, PROCESS_KEY, "", context->process);
    for (uint32_t i = 0; i < context->label_count; i++)
        if (writer->options.dialect == PPROF_FILE || pprof_uploads_label(context->labels[i]))
            put_label(writer, out, user_key(writer, context->labels[i].key), context->labels[i].value, 0);
    writer->out.failed |= out->failed;
}

/* False, with nothing appended, if all are zero. */
static bool put_values(struct pprof_writer *writer, size_t sample)
{
    bool any = false;
    for (size_t i = 0; i < writer->column_count; i++) {
        uint64_t value = writer->profile->metrics[writer->columns[i]].values[sample];
        wire_put_varint(&writer->numbers, value);
        writer->checksum += value;
        any |= value != 0;
    }
    if (any)
        wire_put_message(&writer->sample, SAMPLE_VALUE, &writer->numbers);
    buffer_truncate(&writer->numbers, 0);
    return any;
}

/* A stack that the sampler has cut already loses only its own marker here. */
static bool loses_frames(const prof_profile *profile, uint32_t node, size_t kept)
{
    for (; kept > 0; kept--)
        node = profile->nodes[node].parent;
    return profile->nodes[node].parent != ROOT_NODE ||
           strcmp(profile->functions[node_function(profile, node)].name, TRUNCATED_NAME) != 0;
}

static void put_locations(struct pprof_writer *writer, uint32_t node, struct buffer *sample)
{
    struct whole_stack stack;
    nodes_stack(writer->profile, node, &stack);
    if (writer->options.dialect == PPROF_PYROSCOPE && stack.count > PYROSCOPE_MAX_FRAMES) {
        stack.count = PYROSCOPE_MAX_FRAMES - 1;
        stack.truncated = true;
    }
    if (stack.truncated && !writer->lost_frames)
        writer->lost_frames = loses_frames(writer->profile, node, stack.count);
    encoder_put_stack(&writer->encoder, &stack, &writer->numbers);
    wire_put_message(sample, SAMPLE_LOCATION, &writer->numbers);
}

static void put_stack(void *argument, struct sample stack, struct buffer *sample)
{
    struct pprof_writer *writer = argument;
    put_locations(writer, stack.node, sample);
    struct label_bytes *labels = &writer->labels_of[stack.context];
    if (labels->size == 0) {
        labels->start = writer->labels.size;
        encode_labels(writer, &writer->profile->contexts[stack.context], &writer->labels);
        labels->size = writer->labels.size - labels->start;
    }
    if (labels->size > 0)
        buffer_append(sample, writer->labels.data + labels->start, labels->size);
}

/* Left out where the weights are about equal, which is what a reader assumes. */
static void put_weights(struct pprof_writer *writer, size_t sample)
{
    if (!writer->profile->weight_squares || writer->options.dialect != PPROF_FILE)
        return;
    struct weights weights = weights_of_sample(writer->profile, sample);
    if (weights.count == 0 || weights_effective_count(weights) < 0.99 * weights.count)
        wire_put_number(&writer->sample, SAMPLE_WEIGHT_NORM, (uint64_t)sqrt(weights.squares));
}

/* Neighbours that share their callers pack well, and a reader need not look those up again. */
static void put_samples(struct pprof_writer *writer)
{
    const prof_profile *profile = writer->profile;
    uint32_t *order = nodes_order_samples(profile);
    writer->out.failed |= !order;
    for (size_t i = 0; order && i < profile->sample_count && !writer->out.failed; i++) {
        if (!put_values(writer, order[i]))
            continue;
        put_stack(writer, profile->samples[order[i]], &writer->sample);
        put_weights(writer, order[i]);
        wire_put_message(&writer->out, PROFILE_SAMPLE, &writer->sample);
    }
    free(order);
}

static void end_comment(struct pprof_writer *writer)
{
    struct encoder *encoder = &writer->encoder;
    wire_put_number(&writer->out, PROFILE_COMMENT, encoder_string(encoder, encoder_take_text(encoder)));
}

/* A note is also a plain comment, which pprof shows, unless it starts with '#'. */
static void put_note(struct pprof_writer *writer, enum note_topic topic, const char *note)
{
    if (topic != NOTE_OTHER || note[0] == '#') {
        record_put_note(&writer->encoder.text, topic, note);
        end_comment(writer);
    }
    if (note[0] != '#') {
        buffer_append_text(&writer->encoder.text, note);
        end_comment(writer);
    }
}

static void put_comments(struct pprof_writer *writer)
{
    const prof_profile *profile = writer->profile;
    struct buffer *text = &writer->encoder.text;
    record_put_format(text);
    end_comment(writer);
    record_put_heading(text, &profile->heading, writer->checksum);
    end_comment(writer);
    for (size_t i = 0; i < profile->metric_count; i++) {
        if (!writer->type_names[i])
            continue;
        record_put_metric(text, &profile->metrics[i], writer->type_names[i]);
        end_comment(writer);
    }
    for (size_t i = 0; i < profile->probe_count && writer->options.dialect == PPROF_FILE; i++) {
        record_put_probe(text, profile, &profile->probes[i]);
        end_comment(writer);
    }
    for (size_t i = 0; i < profile->durations_count && writer->options.dialect == PPROF_FILE; i++) {
        record_put_durations(text, profile, &profile->durations[i]);
        end_comment(writer);
    }
    for (size_t i = 0; i < profile->process_count && (profile_has_gauges(profile) || profile->process_count > 1 ||
                                                      process_weight(profile->processes));
         i++) {
        struct profiled_process process = profile->processes[i];
        process.arguments = writer->options.dialect == PPROF_FILE ? process.arguments : NULL;
        record_put_process(text, i, &process);
        end_comment(writer);
    }
    for (size_t i = 0; i < profile->note_count; i++)
        put_note(writer, profile->note_topics[i], profile->notes[i]);
    if (writer->lost_frames)
        put_note(writer, NOTE_TRUNCATED,
                 "The deepest stacks were stored without their outer frames, under " TRUNCATED_NAME
                 ". The text and callgrind formats keep them whole.");
}

static prof_status put_profile(struct pprof_writer *writer)
{
    const struct heading *heading = &writer->profile->heading;
    choose_columns(writer);
    put_sample_types(writer);
    wire_put_number(&writer->out, PROFILE_TIME_NANOS, heading->start_unix_ns);
    wire_put_number(&writer->out, PROFILE_DURATION_NANOS, heading->elapsed_ns);
    put_samples(writer);
    if (writer->profile->timeline.is_recorded && writer->options.dialect == PPROF_FILE &&
        !writer->options.leaves_out_timeline)
        timeline_put(&writer->encoder, put_stack, writer, &writer->out);
    put_comments(writer);
    return encoder_finish(&writer->encoder, &writer->out);
}

prof_status pprof_encode(const prof_profile *profile, struct pprof_options options, struct buffer *out,
                         size_t *unpacked_size)
{
    struct pprof_writer writer = {.profile = profile, .options = options};
    writer.labels_of = calloc(profile->context_count, sizeof *writer.labels_of);
    if (!writer.labels_of)
        return fail_no_memory();
    prof_status status = encoder_open(&writer.encoder, profile);
    writer.encoder.keeps_addresses = options.dialect == PPROF_FILE;
    if (status == PROF_OK)
        status = put_profile(&writer);
    encoder_close(&writer.encoder);
    buffer_free(&writer.labels);
    free(writer.labels_of);
    buffer_free(&writer.sample);
    buffer_free(&writer.numbers);

    if (status == PROF_OK)
        status = gzip_pack(writer.out.data, writer.out.size, out);
    if (unpacked_size)
        *unpacked_size = writer.out.size;
    buffer_free(&writer.out);
    return status;
}

prof_status pprof_write(const prof_profile *profile, struct buffer *out)
{
    return pprof_encode(profile, (struct pprof_options){0}, out, NULL);
}
