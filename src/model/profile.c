#include "model/profile.h"

#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/error.h"
#include "base/pool.h"
#include "model/durations.h"
#include "model/metric.h"
#include "model/table.h"
#include "model/timeline.h"

struct profile_storage {
    prof_status status;
    struct pool *strings, *label_sets;
    struct table modules, functions, frames, nodes, contexts, samples;
    struct table duration_owners, event_names, probes;
    size_t value_capacity; /* of every metric's values, and of the weight squares */
    size_t process_capacity, durations_capacity, event_capacity;
};

struct duration_owner {
    uint32_t function, kind;
    struct label label;
};

static const char no_text[] = "";

const char *const state_words[STATE_COUNT] = {
    [STATE_RUNNING] = "running",
    [STATE_WAITING] = "waiting",
    [STATE_QUEUED] = "queued",
};

static bool has_failed(const prof_profile *profile)
{
    return profile->storage->status != PROF_OK;
}

static void lose(prof_profile *profile)
{
    if (!has_failed(profile))
        profile->storage->status = PROF_ERR_NOMEM;
}

/* Points the public fields at the tables, which may have moved. */
static void publish(prof_profile *profile)
{
    const struct profile_storage *storage = profile->storage;
    profile->modules = storage->modules.items, profile->module_count = storage->modules.count;
    profile->functions = storage->functions.items, profile->function_count = storage->functions.count;
    profile->frames = storage->frames.items, profile->frame_count = storage->frames.count;
    profile->nodes = storage->nodes.items, profile->node_count = storage->nodes.count;
    profile->contexts = storage->contexts.items, profile->context_count = storage->contexts.count;
    profile->samples = storage->samples.items, profile->sample_count = storage->samples.count;
    profile->timeline.names = storage->event_names.items, profile->timeline.name_count = storage->event_names.count;
}

static uint32_t intern(prof_profile *profile, struct table *table, const void *item)
{
    uint32_t index = 0;
    if (has_failed(profile) || !table_intern(table, item, &index))
        lose(profile);
    publish(profile);
    return index;
}

static void add_first_items(prof_profile *profile)
{
    struct profile_storage *storage = profile->storage;
    static const struct frame no_frame;
    profile_module(profile, (struct module){0});
    intern(profile, &storage->functions, &(struct function){.name = no_text, .file = no_text});
    intern(profile, &storage->frames, &no_frame);
    intern(profile, &storage->nodes, &(struct node){0});
    profile_context(profile, (struct context){0});
    intern(profile, &storage->samples, &(struct sample){0});
    profile_add_process(profile, (struct profiled_process){0});
    profile_event_name(profile, (struct label){0});
}

prof_profile *profile_create(void)
{
    struct {
        prof_profile profile;
        struct profile_storage storage;
    } *both = calloc(1, sizeof *both);
    if (!both) {
        (void)fail_no_memory();
        return NULL;
    }
    both->storage = (struct profile_storage){
        .modules.item_size = sizeof(struct module),
        .functions.item_size = sizeof(struct function),
        .frames.item_size = sizeof(struct frame),
        .nodes.item_size = sizeof(struct node),
        .contexts.item_size = sizeof(struct context),
        .samples.item_size = sizeof(struct sample),
        .duration_owners.item_size = sizeof(struct duration_owner),
        .event_names.item_size = sizeof(struct label),
        .probes.item_size = sizeof(struct probe),
        .value_capacity = 16,
    };
    prof_profile *profile = &both->profile;
    profile->storage = &both->storage;
    profile->heading =
        (struct heading){.program = no_text, .engine = no_text, .engine_reason = no_text, .focus = no_text};
    add_first_items(profile);
    if (profile_status(profile) == PROF_OK)
        return profile;
    prof_profile_free(profile);
    return NULL;
}

void prof_profile_free(prof_profile *profile)
{
    if (!profile)
        return;
    struct profile_storage *storage = profile->storage;
    struct table *tables[] = {&storage->modules,         &storage->functions,   &storage->frames,
                              &storage->nodes,           &storage->contexts,    &storage->samples,
                              &storage->duration_owners, &storage->event_names, &storage->probes};
    for (size_t i = 0; i < ARRAY_LENGTH(tables); i++)
        table_free(tables[i]);
    for (size_t i = 0; i < profile->metric_count; i++)
        free(profile->metrics[i].values);
    for (size_t i = 0; i < profile->durations_count; i++)
        free(profile->durations[i].buckets);
    free(profile->durations);
    free(profile->processes);
    free(profile->timeline.events);
    free(profile->weight_squares);
    pool_free(&storage->strings);
    pool_free(&storage->label_sets);
    free(profile);
}

prof_status profile_status(const prof_profile *profile)
{
    if (profile->storage->status == PROF_ERR_INVALID)
        return fail(PROF_ERR_INVALID, "A profile holds at most %d metrics", MAX_METRICS);
    return has_failed(profile) ? fail_no_memory() : PROF_OK;
}

const char *profile_string(prof_profile *profile, const char *text)
{
    if (!text || !*text)
        return no_text;
    const char *copy = pool_text(&profile->storage->strings, text, strlen(text));
    if (!copy)
        lose(profile);
    return copy ? copy : no_text;
}

uint32_t profile_module(prof_profile *profile, struct module module)
{
    module.path = profile_string(profile, module.path);
    module.build_id = profile_string(profile, module.build_id);
    return intern(profile, &profile->storage->modules, &module);
}

uint32_t profile_function(prof_profile *profile, struct function function)
{
    function.name = profile_string(profile, function.name && *function.name ? function.name : UNKNOWN_NAME);
    function.file = profile_string(profile, function.file);
    return intern(profile, &profile->storage->functions, &function);
}

uint32_t profile_frame(prof_profile *profile, struct frame frame)
{
    struct frame key;
    memset(&key, 0, sizeof key);
    key.function = frame.function ? frame.function : profile_function(profile, (struct function){0});
    key.line = frame.line;
    key.inlined = frame.inlined;
    key.address = frame.address;
    return intern(profile, &profile->storage->frames, &key);
}

uint32_t profile_node(prof_profile *profile, uint32_t parent, uint32_t frame)
{
    struct node key = {parent, frame ? frame : profile_frame(profile, (struct frame){0})};
    return intern(profile, &profile->storage->nodes, &key);
}

/* Keeps `labels` sorted by key, with each key once. Returns the new count. */
static uint32_t insert_label(struct label *labels, uint32_t count, struct label label)
{
    uint32_t at = count;
    /* NOLINTNEXTLINE(clang-analyzer-core.NonNullParamChecker): the first `count` labels have keys */
    while (at > 0 && strcmp(labels[at - 1].key, label.key) >= 0)
        at--;
    if (at == count || labels[at].key != label.key)
        memmove(&labels[at + 1], &labels[at], (count++ - at) * sizeof *labels);
    labels[at] = label;
    return count;
}

static struct label copy_label(prof_profile *profile, struct label label)
{
    return (struct label){profile_string(profile, label.key), profile_string(profile, label.value)};
}

static void copy_labels(prof_profile *profile, const struct context *from, struct context *to)
{
    struct label *sorted = calloc(from->label_count, sizeof *sorted);
    for (uint32_t i = 0; sorted && i < from->label_count; i++)
        to->label_count = insert_label(sorted, to->label_count, copy_label(profile, from->labels[i]));
    to->labels = sorted ? pool_bytes(&profile->storage->label_sets, sorted, to->label_count * sizeof *sorted) : NULL;
    if (!to->labels)
        lose(profile);
    free(sorted);
}

uint32_t profile_context(prof_profile *profile, struct context context)
{
    struct context key;
    memset(&key, 0, sizeof key);
    key.thread_id = context.thread_id;
    key.thread_name = profile_string(profile, context.thread_name);
    key.state = context.state;
    key.process = context.process;
    if (context.label_count > 0)
        copy_labels(profile, &context, &key);
    return intern(profile, &profile->storage->contexts, &key);
}

uint32_t profile_add_process(prof_profile *profile, struct profiled_process process)
{
    if (!ARRAY_RESERVE(profile->processes, profile->storage->process_capacity, profile->process_count + 1)) {
        lose(profile);
        return 0;
    }
    process.program = profile_string(profile, process.program);
    process.arguments = profile_string(profile, process.arguments);
    profile->processes[profile->process_count] = process;
    return (uint32_t)profile->process_count++;
}

static size_t declare_metric(prof_profile *profile, struct metric metric)
{
    for (size_t i = 0; i < profile->metric_count; i++) {
        struct metric *known = &profile->metrics[i];
        if (known->id == metric.id && known->name == metric.name && known->unit == metric.unit) {
            known->exact &= metric.exact;
            return i;
        }
    }
    if (profile->metric_count == MAX_METRICS)
        profile->storage->status = PROF_ERR_INVALID;
    metric.values = has_failed(profile) ? NULL : calloc(profile->storage->value_capacity, sizeof *metric.values);
    if (!metric.values) {
        lose(profile);
        return 0;
    }
    profile->metrics[profile->metric_count] = metric;
    return profile->metric_count++;
}

size_t profile_metric(prof_profile *profile, prof_metric id, bool exact)
{
    const char *name = profile_string(profile, metric_name(id));
    return declare_metric(profile, (struct metric){.id = id, .name = name, .unit = metric_unit(id), .exact = exact});
}

static size_t declare_foreign_metric(prof_profile *profile, const char *name, enum unit unit, bool exact)
{
    const char *copy = profile_string(profile, name && *name ? name : "unknown");
    return declare_metric(profile, (struct metric){.name = copy, .unit = unit, .exact = exact});
}

size_t profile_foreign_metric(prof_profile *profile, const char *name, enum unit unit)
{
    return declare_foreign_metric(profile, name, unit, false);
}

size_t profile_exact_foreign_metric(prof_profile *profile, const char *name, enum unit unit)
{
    return declare_foreign_metric(profile, name, unit, true);
}

/* Returns the column with twice the room, the new half zeroed; or, if memory runs out, as it was. */
static void *double_column(prof_profile *profile, void *column, size_t item_size)
{
    size_t size = profile->storage->value_capacity * item_size;
    char *grown = reallocarray(column, 2, size);
    if (!grown) {
        lose(profile);
        return column;
    }
    memset(grown + size, 0, size);
    return grown;
}

static uint32_t find_sample(prof_profile *profile, uint32_t node, uint32_t context)
{
    if (profile->sample_count == profile->storage->value_capacity && !has_failed(profile)) {
        for (size_t i = 0; i < profile->metric_count; i++)
            profile->metrics[i].values = double_column(profile, profile->metrics[i].values, sizeof(uint64_t));
        if (profile->weight_squares)
            profile->weight_squares = double_column(profile, profile->weight_squares, sizeof(double));
        profile->storage->value_capacity *= 2;
    }
    struct sample key = {node == ROOT_NODE ? profile_node(profile, ROOT_NODE, 0) : node, context};
    return intern(profile, &profile->storage->samples, &key);
}

void profile_add(prof_profile *profile, uint32_t node, uint32_t context, size_t metric, uint64_t value)
{
    if (value == 0)
        return;
    uint32_t sample = find_sample(profile, node, context);
    if (!has_failed(profile))
        profile->metrics[metric].values[sample] = add_capped(profile->metrics[metric].values[sample], value);
}

void profile_add_weight_squares(prof_profile *profile, uint32_t node, uint32_t context, double squares)
{
    if (squares <= 0)
        return;
    if (!profile->weight_squares)
        profile->weight_squares = calloc(profile->storage->value_capacity, sizeof *profile->weight_squares);
    if (!profile->weight_squares)
        lose(profile);
    uint32_t sample = find_sample(profile, node, context);
    if (profile->weight_squares && !has_failed(profile))
        profile->weight_squares[sample] += squares;
}

size_t profile_add_durations(prof_profile *profile, const struct durations *durations)
{
    struct profile_storage *storage = profile->storage;
    struct duration_owner owner = {durations->function, durations->kind, copy_label(profile, durations->label)};
    uint32_t index = intern(profile, &storage->duration_owners, &owner);
    if (has_failed(profile) || !ARRAY_RESERVE(profile->durations, storage->durations_capacity, index + 1)) {
        lose(profile);
        return 0;
    }
    if (index == profile->durations_count)
        profile->durations[profile->durations_count++] =
            (struct durations){.function = durations->function, .label = owner.label, .kind = durations->kind};
    if (!durations_merge(&profile->durations[index], durations))
        lose(profile);
    return profile->durations[index].bucket_count;
}

void profile_add_probe(prof_profile *profile, uint32_t function, const char *refusal)
{
    struct table *probes = &profile->storage->probes;
    struct probe probe = {.function = function, .refusal = profile_string(profile, refusal)};
    if (function && !table_intern(probes, &probe, &(uint32_t){0}))
        lose(profile);
    profile->probes = probes->items;
    profile->probe_count = probes->count;
}

uint32_t profile_event_name(prof_profile *profile, struct label name)
{
    name = copy_label(profile, name);
    return intern(profile, &profile->storage->event_names, &name);
}

void profile_add_event(prof_profile *profile, struct timeline_event event)
{
    struct timeline *timeline = &profile->timeline;
    if (event_has_stack(&event) && event.subject == ROOT_NODE)
        event.subject = profile_node(profile, ROOT_NODE, 0);
    if (has_failed(profile) ||
        !ARRAY_RESERVE(timeline->events, profile->storage->event_capacity, timeline->event_count + 1))
        lose(profile);
    else
        timeline->events[timeline->event_count++] = event;
}
