/* A pprof file into the model: its wrapping, comments, sample types and heading. */
#include <stdio.h>
#include <string.h>

#include "formats/perfetto.h"
#include "formats/pprof/gperftools.h"
#include "formats/pprof/gzip.h"
#include "formats/pprof/read_limits.h"
#include "formats/pprof/records.h"
#include "formats/pprof/samples.h"
#include "formats/pprof/vocabulary.h"
#include "model/gauges.h"
#include "model/metric.h"

static void read_comment(struct decoder *decoder, struct records *records, bool format_only, uint64_t index,
                         const uint8_t *place)
{
    char *comment = decoder_scratch_string(decoder, index, place);
    if (decoder->source.status != PROF_OK)
        return;
    prof_status status =
        format_only ? record_check_format(records, comment) : record_read(records, comment, decoder->profile);
    if (status == PROF_ERR_INVALID && !format_only)
        source_fail(&decoder->source, decoder->tables[PROFILE_STRING].items[index].bytes.at, "%s", prof_last_error());
    else
        decoder->source.status = status;
}

static void read_comments(struct decoder *decoder, struct records *records, bool format_only)
{
    size_t count = 0;
    struct span rest = decoder->whole;
    for (struct field field; wire_next_field(&decoder->source, &rest, &field);) {
        const uint8_t *place = field.bytes.at;
        for (uint64_t index;
             field.number == PROFILE_COMMENT && wire_next_varint(&decoder->source, &field.bytes, &index);) {
            if (++count > MAX_COMMENTS)
                source_fail(&decoder->source, place, "there are more comments than the limit of %d", MAX_COMMENTS);
            read_comment(decoder, records, format_only, index, place);
        }
    }
}

static struct value_type read_value_type(struct decoder *decoder, struct span bytes)
{
    uint64_t fields[VALUE_TYPE_FIELDS];
    wire_get_numbers(&decoder->source, bytes, fields, VALUE_TYPE_FIELDS);
    struct value_type type = {.name = decoder_string(decoder, fields[VALUE_TYPE_NAME], bytes.at)};
    type.unit = decoder_string(decoder, fields[VALUE_TYPE_UNIT], bytes.at);
    return type;
}

/* Two sample types never share a metric, or their values would add up. */
static size_t declare_foreign_metric(prof_profile *profile, const char *name, enum unit unit)
{
    size_t before = profile->metric_count;
    size_t metric = profile_foreign_metric(profile, name, unit);
    for (unsigned number = 2; metric != before && number <= MAX_METRICS; number++) {
        char numbered[128];
        snprintf(numbered, sizeof numbered, "%.100s_%u", name, number);
        metric = profile_foreign_metric(profile, numbered, unit);
    }
    return metric;
}

static struct column declare_metric(prof_profile *profile, struct value_type type, struct metric_record record)
{
    struct meaning meaning = meaning_of(type);
    if (record.foreign_name || !meaning.id || profile_metric_index(profile, meaning.id) != NO_METRIC) {
        const char *name = record.foreign_name ? record.foreign_name : type.name;
        size_t metric = declare_foreign_metric(profile, name, meaning.unit);
        profile->metrics[metric].exact = record.exact;
        return (struct column){metric, meaning.scale};
    }
    if (meaning.clock)
        profile->heading.clock = meaning.clock;
    return (struct column){profile_metric(profile, meaning.id, record.exact), meaning.scale};
}

/* In a heap profile over a period, the live figures are changes. Returns a bit for each type that is left out so. */
static uint32_t find_changes_of_levels(struct decoder *decoder, const struct value_type *types, size_t count)
{
    uint32_t levels = 0;
    for (size_t i = 0; i < count; i++)
        levels |= (uint32_t)(metric_describe(meaning_of(types[i]).id)->aggregation != AGGREGATE_SUM) << i;
    if (decoder->ours || levels == 0 || (size_t)__builtin_popcount(levels) == count ||
        !samples_have_negative(decoder, levels))
        return 0;
    profile_note_on(decoder->profile, NOTE_LIVE_HEAP,
                    "The live figures are left out, because they are changes over a period, and some are negative. To "
                    "see what grew, give two whole heap profiles to prof diff --metric live_bytes.");
    return levels;
}

/* Our records give the metrics their order. Other sample types follow in the file's. */
static void read_sample_types(struct decoder *decoder, const struct records *records, struct column *columns)
{
    prof_profile *profile = decoder->profile;
    const struct entries *entries = &decoder->tables[PROFILE_SAMPLE_TYPE];
    struct value_type types[MAX_METRICS];
    size_t count = entries->count;
    for (size_t i = 0; i < count; i++)
        types[i] = read_value_type(decoder, entries->items[i].bytes);
    for (size_t r = 0; r < records->metric_count; r++) {
        for (size_t i = 0; i < count; i++) {
            if (types[i].name == records->metrics[r].sample_type)
                columns[i] = declare_metric(profile, types[i], records->metrics[r]);
        }
    }
    const char *wanted = decoder_string(decoder, decoder->numbers[PROFILE_DEFAULT_SAMPLE_TYPE], decoder->whole.at);
    uint32_t left_out = find_changes_of_levels(decoder, types, count);
    size_t chosen = count - 1;
    while (chosen < count && left_out >> chosen & 1)
        chosen--;
    for (size_t i = 0; i < count; i++) {
        if (left_out >> i & 1)
            continue;
        if (!columns[i].scale)
            columns[i] = declare_metric(profile, types[i], (struct metric_record){0});
        chosen = types[i].name == wanted ? i : chosen;
    }
    profile->default_metric = count > 0 ? columns[chosen].metric : 0;
}

/* Go and gperftools give the mean distance between heap samples as the period. */
static bool is_heap_period(struct decoder *decoder)
{
    struct span rest = decoder->whole;
    for (struct field field; wire_next_field(&decoder->source, &rest, &field);)
        if (field.number == PROFILE_PERIOD_TYPE)
            return strcmp(read_value_type(decoder, field.bytes).unit, "bytes") == 0;
    return false;
}

static void finish_heading(struct decoder *decoder, const struct records *records, uint64_t checksum)
{
    prof_profile *profile = decoder->profile;
    struct heading *heading = &profile->heading;
    const char *program = decoder_add_modules(decoder);
    heading->start_unix_ns = decoder->numbers[PROFILE_TIME_NANOS];
    heading->elapsed_ns = decoder->numbers[PROFILE_DURATION_NANOS];
    if (records->heading_count == 0) {
        heading->program = program;
        if (is_heap_period(decoder))
            heading->heap_interval = decoder->numbers[PROFILE_PERIOD];
    } else if (checksum != records->checksum) {
        heading->cpu_ns = heading->overhead_ns = heading->passes = 0;
        profile_note_on(profile, NOTE_SELECTION,
                        "Another tool has changed this profile's samples, so they may not add up to the time "
                        "that passed.");
    }
    if (records->heading_count == 1 && records->process_count == 0 && heading->pid && profile_has_gauges(profile))
        profile_set_process(profile, 0);
    if (records->heading_count > 1 && heading->pid && profile_has_gauges(profile))
        profile_note_on(profile, NOTE_MERGE,
                        "Another tool has merged profiles of one process, and so may count a live block once for each "
                        "period. Use `prof merge`.");
    if (decoder->has_unnamed_code)
        profile_note_on(profile, NOTE_NAMES,
                        "Some code has only an address. `go tool pprof -proto PROGRAM FILE` names what it finds "
                        "symbols for.");
}

static prof_status read_protobuf(struct span whole, bool unpacked, size_t file_size, prof_profile *profile)
{
    struct decoder decoder = {
        .source = {.start = whole.at, .unpacked = unpacked},
        .whole = whole,
        .profile = profile,
        .text_allowance = max_text_size(file_size),
    };
    struct records records = {0};
    struct column columns[MAX_METRICS] = {0};
    decoder_index(&decoder);
    read_comments(&decoder, &records, true);
    read_comments(&decoder, &records, false);
    decoder.ours = records.ours;
    if (records.heading_count > 1) { /* pprof has merged them, and mixed up their processes */
        profile->process_count = 0;
        profile_add_process(profile, (struct profiled_process){0});
    }
    read_sample_types(&decoder, &records, columns);
    if (decoder.source.status == PROF_OK)
        decoder.source.status = profile_status(profile);
    finish_heading(&decoder, &records, samples_read(&decoder, columns, max_new_frames(file_size)));
    decoder_close(&decoder);
    return decoder.source.status;
}

/* A line end is also the tag of field 1, so a byte that no text holds must come soon after it. */
static bool looks_like_protobuf(const uint8_t *data, size_t size)
{
    if (size == 0 || data[0] >> 3 == 0 || data[0] >> 3 > PROFILE_FIELDS || (data[0] & 5) != 0)
        return false;
    for (size_t i = 0; i < size && i < 64; i++) {
        if (data[i] < '\t')
            return true;
    }
    return false;
}

bool pprof_recognises(const void *bytes, size_t size)
{
    return gzip_recognises(bytes, size) || gperftools_recognises(bytes, size) ||
           (looks_like_protobuf(bytes, size) && !perfetto_recognises(bytes, size));
}

prof_status pprof_read_unpacked(const void *bytes, size_t size, size_t file_size, const char *name,
                                prof_profile **profile)
{
    *profile = profile_create();
    if (!*profile)
        return PROF_ERR_NOMEM;
    struct span whole = {bytes, (const uint8_t *)bytes + size};
    prof_status status = gperftools_recognises(bytes, size) ? gperftools_read(whole, *profile)
                         : looks_like_protobuf(bytes, size)
                             ? read_protobuf(whole, size != file_size, file_size, *profile)
                             : fail(PROF_ERR_INVALID, "what it holds is not pprof");
    if (status == PROF_OK)
        status = profile_status(*profile);
    if (status == PROF_OK)
        return PROF_OK;
    prof_profile_free(*profile);
    *profile = NULL;
    return fail(status, "%s: %s", name, prof_last_error());
}

prof_status unpack_and_read(unpacked_reader *read, const void *bytes, size_t size, const char *name,
                            prof_profile **profile)
{
    *profile = NULL;
    if (!gzip_recognises(bytes, size))
        return read(bytes, size, size, name, profile);
    struct buffer unpacked = {0};
    prof_status status = gzip_unpack(bytes, size, MAX_UNPACKED_SIZE, &unpacked);
    if (status == PROF_OK)
        status = read(buffer_text(&unpacked), unpacked.size, size, name, profile);
    else
        set_error("%s: %s", name, prof_last_error());
    buffer_free(&unpacked);
    return status;
}

prof_status pprof_read(const void *bytes, size_t size, const char *name, prof_profile **profile)
{
    return unpack_and_read(pprof_read_unpacked, bytes, size, name, profile);
}
