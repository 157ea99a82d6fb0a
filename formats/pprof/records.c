#include "formats/pprof/records.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"
#include "formats/pprof/read_limits.h"
#include "formats/pprof/vocabulary.h"
#include "model/merge.h"
#include "model/notes.h"

#define MAX_PAIRS 64

static const char *const mode_words[] = {
    [PROF_MODE_AUTO] = "auto",
    [PROF_MODE_SAMPLE] = "sample",
    [PROF_MODE_TRACE] = "trace",
    [PROF_MODE_COUNT] = "count",
};

static const char *const clock_words[] = {[PROF_CLOCK_CPU] = "cpu", [PROF_CLOCK_WALL] = "wall"};

static void put_text(struct buffer *out, const char *key, const char *text)
{
    if (text && *text)
        buffer_printf(out, "\t%s=%s", key, text);
}

static void put_number(struct buffer *out, const char *key, uint64_t number)
{
    if (number)
        buffer_printf(out, "\t%s=%" PRIu64, key, number);
}

void record_put_format(struct buffer *out)
{
    buffer_append_text(out, RECORD_PREFIX "format");
    put_number(out, "version", FORMAT_VERSION);
}

void record_put_heading(struct buffer *out, const struct heading *heading, uint64_t checksum)
{
    buffer_append_text(out, RECORD_PREFIX "heading");
    put_text(out, "program", heading->program);
    put_number(out, "pid", heading->pid);
    put_number(out, "start_unix_ns", heading->start_unix_ns); /* keeps pprof from dropping this as a repeat */
    put_number(out, "cpu_ns", heading->cpu_ns);
    put_number(out, "passes", heading->passes);
    put_text(out, "mode", mode_words[heading->mode]);
    put_text(out, "clock", clock_words[heading->clock]);
    put_text(out, "engine", heading->engine);
    put_text(out, "engine_reason", heading->engine_reason);
    put_text(out, "focus", heading->focus);
    put_number(out, "overhead_ns", heading->overhead_ns);
    put_number(out, "heap_interval", heading->heap_interval);
    put_number(out, "checksum", checksum);
}

void record_put_metric(struct buffer *out, const struct metric *metric, const char *sample_type)
{
    buffer_append_text(out, RECORD_PREFIX "metric");
    put_text(out, "type", sample_type);
    put_number(out, "foreign", !metric->id);
    put_text(out, "name", metric->id ? "" : metric->name);
    put_number(out, "exact", metric->exact);
}

static void put_function(struct buffer *out, const prof_profile *profile, const struct function *function)
{
    put_text(out, "function", function->name);
    put_text(out, "file", function->file);
    put_number(out, "line", function->line);
    put_text(out, "module", profile->modules[function->module].path);
    put_text(out, "build_id", profile->modules[function->module].build_id);
}

void record_put_probe(struct buffer *out, const prof_profile *profile, const struct probe *probe)
{
    buffer_append_text(out, RECORD_PREFIX "probe");
    put_function(out, profile, &profile->functions[probe->function]);
    put_text(out, "refusal", probe->refusal);
}

void record_put_durations(struct buffer *out, const prof_profile *profile, const struct durations *durations)
{
    buffer_printf(out, RECORD_PREFIX "%s",
                  durations->kind == TIMELINE_ZONE   ? "zone"
                  : durations->kind == TIMELINE_PASS ? "pass"
                                                     : "durations");
    put_number(out, "total_ns", durations->total_ns);
    if (durations->function) {
        put_function(out, profile, &profile->functions[durations->function]);
    } else {
        put_text(out, "key", durations->label.key);
        put_text(out, "value", durations->label.value);
    }
    put_number(out, "max_ns", durations->max_ns);
    for (size_t i = 0; i < durations->bucket_count; i++)
        buffer_printf(out, "%s%" PRIu64 ":%" PRIu64, i ? "," : "\tbuckets=", durations->buckets[i].ns,
                      durations->buckets[i].count);
}

void record_put_process(struct buffer *out, size_t number, const struct profiled_process *process)
{
    buffer_append_text(out, RECORD_PREFIX "process");
    put_number(out, "number", number);
    put_number(out, "key", process->key);
    put_text(out, "program", process->program);
    put_number(out, "pid", process->pid);
    put_number(out, "start_unix_ns", process->start_unix_ns);
    put_number(out, "end_unix_ns", process->end_unix_ns);
    put_number(out, "began_unix_ns", process->began_unix_ns);
    put_number(out, "parent_pid", process->parent_pid);
    put_number(out, "pooled", process->pooled);
    put_text(out, "arguments", process->arguments);
    put_number(out, "peak_unix_ns", process->peak_unix_ns);
}

void record_put_note(struct buffer *out, enum note_topic topic, const char *note)
{
    buffer_append_text(out, RECORD_PREFIX "note");
    put_text(out, "topic", note_topic_word(topic));
    put_text(out, "text", note);
}

/* One record, cut up. As with a buffer, a failure sticks. */
struct comment_record {
    const char *kind;
    char *keys[MAX_PAIRS];
    char *values[MAX_PAIRS];
    size_t count;
    prof_status status;
};

static bool cut_record(char *comment, struct comment_record *record)
{
    if (!after_prefix(comment, RECORD_PREFIX))
        return false;
    char *rest = comment + strlen(RECORD_PREFIX);
    *record = (struct comment_record){.kind = strsep(&rest, "\t")};
    while (rest && record->count < MAX_PAIRS) {
        char *value = strsep(&rest, "\t");
        record->keys[record->count] = strsep(&value, "=");
        record->values[record->count++] = value;
    }
    return true;
}

static char *find_value(const struct comment_record *record, const char *key)
{
    for (size_t i = 0; i < record->count; i++) {
        if (strcmp(record->keys[i], key) == 0)
            return record->values[i];
    }
    return NULL;
}

static const char *text_of(const struct comment_record *record, const char *key)
{
    const char *value = find_value(record, key);
    return value ? value : "";
}

static void refuse_value(struct comment_record *record, const char *key)
{
    record->status = fail(PROF_ERR_INVALID, "the %s record has a bad %s; the file is damaged", record->kind, key);
}

static bool parse_number(const char *text, uint64_t *number)
{
    if (!text || *text < '0' || *text > '9')
        return false;
    char *end;
    errno = 0;
    *number = strtoull(text, &end, 10);
    return errno == 0 && *end == '\0';
}

static uint64_t number_of(struct comment_record *record, const char *key, uint64_t limit)
{
    const char *text = find_value(record, key);
    uint64_t number = 0;
    if (text && (!parse_number(text, &number) || number > limit))
        refuse_value(record, key);
    return number;
}

/* A word from a later release is 0, unknown. */
static unsigned word_of(const struct comment_record *record, const char *key, const char *const *words, unsigned count)
{
    for (unsigned i = 1; i < count; i++) {
        if (strcmp(text_of(record, key), words[i]) == 0)
            return i;
    }
    return 0;
}

static void read_heading(struct records *records, struct comment_record *record, prof_profile *profile)
{
    struct heading heading = {
        .program = profile_string(profile, text_of(record, "program")),
        .pid = (uint32_t)number_of(record, "pid", UINT32_MAX),
        .cpu_ns = number_of(record, "cpu_ns", UINT64_MAX),
        .passes = number_of(record, "passes", UINT64_MAX),
        .mode = (prof_mode)word_of(record, "mode", mode_words, ARRAY_LENGTH(mode_words)),
        .clock = (prof_clock)word_of(record, "clock", clock_words, ARRAY_LENGTH(clock_words)),
        .engine = profile_string(profile, text_of(record, "engine")),
        .engine_reason = profile_string(profile, text_of(record, "engine_reason")),
        .focus = profile_string(profile, text_of(record, "focus")),
        .overhead_ns = number_of(record, "overhead_ns", UINT64_MAX),
        .heap_interval = number_of(record, "heap_interval", UINT64_MAX),
    };
    records->checksum += number_of(record, "checksum", UINT64_MAX);
    if (records->heading_count++ == 0)
        profile->heading = heading;
    else
        profile_merge_heading(profile, &heading);
}

static void read_metric(struct records *records, struct comment_record *record, prof_profile *profile)
{
    struct metric_record metric = {
        .sample_type = profile_string(profile, text_of(record, "type")),
        .foreign_name = number_of(record, "foreign", 1) ? profile_string(profile, text_of(record, "name")) : NULL,
        .exact = number_of(record, "exact", 1),
    };
    for (size_t i = 0; i < records->metric_count; i++) {
        if (records->metrics[i].sample_type == metric.sample_type) {
            records->metrics[i].exact &= metric.exact;
            return;
        }
    }
    if (records->metric_count == MAX_METRICS)
        record->status = fail(PROF_ERR_INVALID, "there are more metrics than the limit of %d", MAX_METRICS);
    else
        records->metrics[records->metric_count++] = metric;
}

/* One that is out of turn comes from another file, which pprof has merged into this one. */
static void read_process(struct records *records, struct comment_record *record, prof_profile *profile)
{
    struct profiled_process process = {
        .key = number_of(record, "key", UINT64_MAX),
        .pid = (uint32_t)number_of(record, "pid", UINT32_MAX),
        .program = text_of(record, "program"),
        .start_unix_ns = number_of(record, "start_unix_ns", UINT64_MAX),
        .end_unix_ns = number_of(record, "end_unix_ns", UINT64_MAX),
        .began_unix_ns = number_of(record, "began_unix_ns", UINT64_MAX),
        .parent_pid = (uint32_t)number_of(record, "parent_pid", UINT32_MAX),
        .pooled = (uint32_t)number_of(record, "pooled", UINT32_MAX),
        .arguments = text_of(record, "arguments"),
        .peak_unix_ns = number_of(record, "peak_unix_ns", UINT64_MAX),
    };
    if (!process.began_unix_ns)
        process.began_unix_ns = process.start_unix_ns;
    if (number_of(record, "number", UINT32_MAX) != records->process_count)
        return;
    profile->process_count = records->process_count++;
    profile_add_process(profile, process);
}

/* Older files have no topics. These are their notes that others could repeat or contradict. */
static enum note_topic topic_of_comment(const char *comment)
{
    static const struct {
        const char *start;
        enum note_topic topic;
    } known[] = {
        {"No samples came from", NOTE_UNSAMPLED},
        {"This engine samples only", NOTE_UNSAMPLED},
        {"Some CPU time is under", NOTE_UNSAMPLED},
        {"The program replaced the handler", NOTE_UNSAMPLED},
        {"[unsampled] is the CPU time", NOTE_UNSAMPLED},
        {"There were more call paths", NOTE_OVERFLOW},
        {"The heap figures rest", NOTE_HEAP_SAMPLES},
        {"No traced function", NOTE_EMPTY},
        {"The focus \"", NOTE_EMPTY},
        {"This is only the cost", NOTE_SELECTION},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(known); i++)
        if (starts_with(comment, known[i].start))
            return known[i].topic;
    return NOTE_OTHER;
}

static void read_buckets(struct comment_record *record, struct durations *durations)
{
    size_t capacity = 0;
    for (char *rest = find_value(record, "buckets"); rest && record->status == PROF_OK;) {
        char *count = strsep(&rest, ",");
        const char *ns = strsep(&count, ":");
        struct duration_bucket bucket;
        size_t used = durations->bucket_count;
        if (!parse_number(ns, &bucket.ns) || !parse_number(count, &bucket.count) ||
            (used > 0 && bucket.ns <= durations->buckets[used - 1].ns))
            refuse_value(record, "list of buckets");
        else if (!ARRAY_RESERVE(durations->buckets, capacity, used + 1))
            record->status = fail_no_memory();
        else
            durations->buckets[durations->bucket_count++] = bucket;
    }
}

static uint32_t read_function(struct comment_record *record, prof_profile *profile)
{
    struct module module = {.path = text_of(record, "module"), .build_id = text_of(record, "build_id")};
    struct function function = {
        .name = text_of(record, "function"),
        .file = text_of(record, "file"),
        .line = (uint32_t)number_of(record, "line", UINT32_MAX),
        .module = profile_module(profile, module),
    };
    return *function.name ? profile_function(profile, function) : 0;
}

static void read_durations(struct records *records, struct comment_record *record, enum timeline_kind kind,
                           prof_profile *profile)
{
    struct durations durations = {
        .function = kind ? 0 : read_function(record, profile),
        .kind = kind,
        .total_ns = number_of(record, "total_ns", INT64_MAX),
        .label = {.key = text_of(record, "key"), .value = text_of(record, "value")},
        .max_ns = number_of(record, "max_ns", UINT64_MAX),
    };
    read_buckets(record, &durations);
    if (record->status == PROF_OK)
        records->merged_buckets += profile_add_durations(profile, &durations);
    if (records->merged_buckets > MAX_MERGED_BUCKETS)
        record->status =
            fail(PROF_ERR_INVALID, "its durations expand past the limit of %d buckets", MAX_MERGED_BUCKETS);
    free(durations.buckets);
}

prof_status record_check_format(struct records *records, char *comment)
{
    struct comment_record record;
    if (!cut_record(comment, &record) || strcmp(record.kind, "format") != 0)
        return PROF_OK;
    records->ours = true;
    uint64_t version = number_of(&record, "version", UINT64_MAX);
    if (version == 0)
        refuse_value(&record, "version");
    if (record.status == PROF_OK && version > FORMAT_VERSION)
        return fail(PROF_ERR_INVALID,
                    "it has format version %" PRIu64 ", and libprof " PROF_VERSION " reads up to version %d; "
                    "open it with a newer libprof",
                    version, FORMAT_VERSION);
    return record.status;
}

prof_status record_read(struct records *records, char *comment, prof_profile *profile)
{
    struct comment_record record;
    if (!cut_record(comment, &record)) {
        if (comment[0] != '#')
            profile_note_on(profile, topic_of_comment(comment), comment);
        return PROF_OK;
    }
    if (strcmp(record.kind, "note") == 0)
        profile_note_on(profile, note_topic_by_word(text_of(&record, "topic")), text_of(&record, "text"));
    else if (strcmp(record.kind, "process") == 0)
        read_process(records, &record, profile);
    else if (strcmp(record.kind, "heading") == 0)
        read_heading(records, &record, profile);
    else if (strcmp(record.kind, "metric") == 0)
        read_metric(records, &record, profile);
    else if (strcmp(record.kind, "probe") == 0)
        profile_add_probe(profile, read_function(&record, profile), text_of(&record, "refusal"));
    else if (strcmp(record.kind, "durations") == 0)
        read_durations(records, &record, 0, profile);
    else if (strcmp(record.kind, "zone") == 0 || strcmp(record.kind, "pass") == 0)
        read_durations(records, &record, record.kind[0] == 'z' ? TIMELINE_ZONE : TIMELINE_PASS, profile);
    return record.status;
}
