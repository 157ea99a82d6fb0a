#include "tests/pprof/helpers.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/io.h"
#include "formats/format.h"
#include "formats/pprof/schema.h"
#include "formats/pprof/wire.h"

Suite *test_suite(void)
{
    Suite *suite = suite_create("pprof");
    add_round_trip_tests(suite);
    add_foreign_tests(suite);
    add_merging_tests(suite);
    add_damage_tests(suite);
    return suite;
}

static void dump_heading(struct buffer *out, const struct heading *heading)
{
    buffer_printf(out, "program %s\npid %u\nmode %u\nclock %u\nengine %s\nreason %s\nfocus %s\n", heading->program,
                  heading->pid, heading->mode, heading->clock, heading->engine, heading->engine_reason, heading->focus);
    buffer_printf(out, "start %" PRIu64 "\nelapsed %" PRIu64 "\ncpu %" PRIu64 "\npasses %" PRIu64 "\n",
                  heading->start_unix_ns, heading->elapsed_ns, heading->cpu_ns, heading->passes);
    buffer_printf(out, "overhead %" PRIu64 "\nheap_interval %" PRIu64 "\n", heading->overhead_ns,
                  heading->heap_interval);
}

static void dump_function(struct buffer *out, const prof_profile *profile, uint32_t index)
{
    const struct function *function = &profile->functions[index];
    buffer_printf(out, "%s {%s:%u %s}", function->name, function->file, function->line,
                  profile->modules[function->module].path);
}

static void dump_durations(struct buffer *out, const prof_profile *profile, const struct durations *durations)
{
    buffer_printf(out, "durations %s=%s ", durations->label.key, durations->label.value);
    dump_function(out, profile, durations->function);
    for (size_t i = 0; i < durations->bucket_count; i++)
        buffer_printf(out, " %" PRIu64 "x%" PRIu64, durations->buckets[i].count, durations->buckets[i].ns);
    buffer_printf(out, " max %" PRIu64 "\n", durations->max_ns);
}

/* Values, context and then frames from the innermost, with tabs between. */
static char *dump_sample(const prof_profile *profile, size_t index)
{
    struct buffer out = {0};
    buffer_append_text(&out, "sample");
    for (size_t i = 0; i < profile->metric_count; i++)
        buffer_printf(&out, " %" PRIu64, profile->metrics[i].values[index]);
    const struct context *context = &profile->contexts[profile->samples[index].context];
    buffer_printf(&out, "\t%u {%s}", context->thread_id, context->thread_name);
    if (context->state != STATE_RUNNING)
        buffer_printf(&out, " %s", state_words[context->state]);
    for (size_t i = 0; i < context->label_count; i++)
        buffer_printf(&out, " {%s=%s}", context->labels[i].key, context->labels[i].value);
    for (uint32_t node = profile->samples[index].node; node != ROOT_NODE; node = profile->nodes[node].parent) {
        const struct frame *frame = &profile->frames[profile->nodes[node].frame];
        buffer_append_char(&out, '\t');
        dump_function(&out, profile, frame->function);
        buffer_printf(&out, " %u%s", frame->line, frame->inlined ? " inlined" : "");
    }
    return buffer_take(&out);
}

static char *dump_module(const prof_profile *profile, size_t index)
{
    struct buffer out = {0};
    buffer_printf(&out, "module %s %s", profile->modules[index].path, profile->modules[index].build_id);
    return buffer_take(&out);
}

static int compare_lines(const void *one, const void *other)
{
    return strcmp(*(char *const *)one, *(char *const *)other);
}

static void dump_sorted(struct buffer *out, const prof_profile *profile, size_t count,
                        char *(*dump_item)(const prof_profile *, size_t))
{
    char **lines = calloc(count, sizeof *lines);
    for (size_t i = 1; i < count; i++)
        lines[i] = dump_item(profile, i);
    qsort(lines + 1, count - 1, sizeof *lines, compare_lines);
    for (size_t i = 1; i < count; i++) {
        buffer_printf(out, "%s\n", lines[i]);
        free(lines[i]);
    }
    free(lines);
}

char *dump(const prof_profile *profile)
{
    struct buffer out = {0};
    dump_heading(&out, &profile->heading);
    for (size_t i = 0; i < profile->metric_count; i++) {
        const struct metric *metric = &profile->metrics[i];
        buffer_printf(&out, "metric %s id %u unit %u%s%s\n", metric->name, metric->id, metric->unit,
                      metric->exact ? " exact" : "", i == profile->default_metric ? " default" : "");
    }
    for (size_t i = 0; i < profile->note_count; i++)
        buffer_printf(&out, "note %s\n", profile->notes[i]);
    for (size_t i = 0; i < profile->durations_count; i++)
        dump_durations(&out, profile, &profile->durations[i]);
    dump_sorted(&out, profile, profile->module_count, dump_module);
    dump_sorted(&out, profile, profile->sample_count, dump_sample);
    return buffer_take(&out);
}

void assert_dump_contains(const prof_profile *profile, const char *part)
{
    char *text = dump(profile);
    ck_assert_contains(text, part);
    free(text);
}

prof_profile *read_bytes(const struct buffer *bytes)
{
    prof_profile *profile;
    prof_status status = formats_read(bytes->data, bytes->size, "input", &profile);
    ck_assert_msg(status == PROF_OK, "%s", prof_last_error());
    return profile;
}

prof_profile *write_and_read(const prof_profile *profile, struct pprof_options options)
{
    struct buffer bytes = {0};
    ck_assert_int_eq(pprof_encode(profile, options, &bytes, NULL), PROF_OK);
    prof_profile *copy = read_bytes(&bytes);
    buffer_free(&bytes);
    return copy;
}

void assert_refused(struct buffer *bytes, const char *message)
{
    prof_profile *profile;
    ck_assert_int_eq(formats_read(bytes->data, bytes->size, "input", &profile), PROF_ERR_INVALID);
    ck_assert_ptr_null(profile);
    ck_assert_contains(prof_last_error(), "input: ");
    ck_assert_contains(prof_last_error(), message);
    buffer_free(bytes);
}

struct buffer stored_bytes(const char *name)
{
    struct buffer path = {0}, bytes = {0};
    buffer_printf(&path, "%s/%s", SAMPLES_FOLDER, name);
    ck_assert_msg(read_path(path.data, SIZE_MAX, &bytes) == 0, "can't read %s", path.data);
    buffer_free(&path);
    return bytes;
}

void put_string(struct buffer *message, const char *text)
{
    wire_put_bytes(message, PROFILE_STRING, text, strlen(text));
}

void put_location(struct buffer *message, uint64_t id, size_t line_count)
{
    struct buffer location = {0};
    wire_put_number(&location, LOCATION_ID, id);
    for (size_t i = 0; i < line_count; i++)
        wire_put_numbers(&location, LOCATION_LINE, (uint64_t[]){0, 1, id % 1000}, LINE_FIELDS);
    wire_put_message(message, PROFILE_LOCATION, &location);
    buffer_free(&location);
}

void put_sample(struct buffer *message, const uint64_t *ids, size_t depth, uint64_t value)
{
    struct buffer sample = {0};
    for (size_t i = 0; i < depth; i++)
        wire_put_number(&sample, SAMPLE_LOCATION, ids[i]);
    wire_put_number(&sample, SAMPLE_VALUE, value);
    wire_put_message(message, PROFILE_SAMPLE, &sample);
    buffer_free(&sample);
}

struct buffer begin_message(void)
{
    struct buffer message = {0};
    wire_put_numbers(&message, PROFILE_SAMPLE_TYPE, (uint64_t[]){0, 1, 2}, VALUE_TYPE_FIELDS);
    put_string(&message, "");
    put_string(&message, "cpu");
    put_string(&message, "nanoseconds");
    put_string(&message, "work");
    wire_put_numbers(&message, PROFILE_FUNCTION_TABLE, (uint64_t[]){0, 1, 3}, FUNCTION_NAME + 1);
    put_location(&message, 1, 1);
    return message;
}
