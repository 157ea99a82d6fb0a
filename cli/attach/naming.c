#include "cli/attach/naming.h"

#include <stdlib.h>

#include "base/units.h"
#include "formats/values.h"
#include "model/metric.h"
#include "model/notes.h"
#include "model/timeline.h"
#include "session/delivery.h"
#include "symbols/frames.h"
#include "symbols/prefetch.h"

struct naming {
    struct outside_sampler *sampler;
    prof_profile *profile;
    struct frame_table frames;
    struct prefetch prefetch;
    struct jit_names *jit_names; /* by process */
    struct sample *named;        /* by node of the raw tree */
    size_t time, samples;        /* metrics */
};

static uint32_t enter_named(prof_profile *profile, uint32_t node, const char *name)
{
    struct frame frame = {.function = profile_function(profile, (struct function){.name = name})};
    return profile_node(profile, node, profile_frame(profile, frame));
}

static const char *name_generated_code(struct naming *naming, uint32_t process, code_id code)
{
    const struct outside_sampler *sampler = naming->sampler;
    const pid_t pid = (pid_t)naming->profile->processes[process].pid;
    struct jit_names *names = &naming->jit_names[process];
    names->root = sampler->modules.root;
    names->pid = pid == sampler->request.pid ? sampler->own_pid : pid;
    names->user = sampler->user;
    return pid ? jit_name(names, naming->profile, code_address(code)) : JIT_NAME;
}

/* The context says whether a caller was inferred. */
static struct sample name_node(struct naming *naming, const struct raw_tree_node *raw)
{
    static const struct label inferred = {STACK_WALK_KEY, INFERRED_VALUE};
    prof_profile *profile = naming->profile;
    struct sample sample =
        raw->parent == NO_PARENT ? (struct sample){ROOT_NODE, raw->context} : naming->named[raw->parent];
    struct context context = profile->contexts[sample.context];
    if (raw->code == CODE_INFERRED) {
        context.labels = &inferred;
        context.label_count = 1;
        sample.context = profile_context(profile, context);
    } else if (code_module(raw->code) == MODULE_NONE) {
        sample.node = enter_named(profile, sample.node, name_generated_code(naming, context.process, raw->code));
    } else {
        sample.node = frames_descend(profile, sample.node, frames_of_instruction(&naming->frames, raw->code));
    }
    return sample;
}

static void add_stacks(struct naming *naming)
{
    const struct raw_tree *tree = &naming->sampler->stacks;
    const struct raw_tree_node *nodes = tree->nodes.items;
    for (size_t i = 0; i < tree->nodes.count; i++)
        prefetch_add(&naming->prefetch, &nodes[i].code, 1);
    prefetch_run(&naming->prefetch);
    for (size_t i = 0; i < tree->nodes.count; i++) {
        const struct sample sample = naming->named[i] = name_node(naming, &nodes[i]);
        profile_add(naming->profile, sample.node, sample.context, naming->samples, tree->counts[i]);
        profile_add(naming->profile, sample.node, sample.context, naming->time,
                    tree->counts[i] * naming->sampler->events.request.interval_ns);
    }
}

static void add_timeline(const struct naming *naming)
{
    const struct outside_sampler *sampler = naming->sampler;
    prof_profile *profile = naming->profile;
    const uint64_t began_ns = profile->heading.start_unix_ns;
    const uint64_t first =
        sampler->samples > sampler->timeline_capacity ? sampler->samples - sampler->timeline_capacity : 0;
    profile->timeline.is_recorded = true;
    for (uint64_t i = first; i < sampler->samples; i++) {
        const struct timed_sample *sample = &sampler->timeline[i % sampler->timeline_capacity];
        if (i == first && first > 0)
            profile_add_event(profile, (struct timeline_event){.start_ns = began_ns,
                                                               .value = sample->unix_ns - began_ns,
                                                               .kind = TIMELINE_GAP});
        profile_add_event(profile, (struct timeline_event){
                                       .start_ns = sample->unix_ns,
                                       .value = sampler->events.request.interval_ns,
                                       .subject = naming->named[sample->leaf].node,
                                       .context = naming->named[sample->leaf].context,
                                       .kind = TIMELINE_SAMPLE,
                                   });
    }
    timeline_sort(profile);
}

static uint64_t excess(uint64_t whole, uint64_t part)
{
    return whole > part ? whole - part : 0;
}

/* The row of the program that the process ran last, or the first row if it was pooled. */
static uint32_t own_row(const struct outside_sampler *sampler)
{
    uint32_t row = (uint32_t)sampler->profile->process_count - 1;
    while (row > 0 && sampler->profile->processes[row].pid != (uint32_t)sampler->request.pid)
        row--;
    return row;
}

/* The process's own clock says how much of it is its own. Of its children's, only the sum is known. */
static void add_unsampled(struct naming *naming, uint64_t counted_ns)
{
    const struct outside_sampler *sampler = naming->sampler;
    prof_profile *profile = naming->profile;
    const uint64_t interval_ns = sampler->events.request.interval_ns;
    const uint64_t all_ns = excess(counted_ns, sampler->samples * interval_ns);
    uint64_t own_ns = excess(sampler->cpu_ns, sampler->own_samples * interval_ns);
    const bool counts_children = sampler->events.attributes.inherit_thread == 0 &&
                                 (profile->process_count > 1 || !sampler->events.request.follows_children);
    /* The clock was last read a moment before the end. */
    own_ns = counts_children && own_ns + counted_ns / 100 < all_ns ? own_ns : all_ns;
    const uint32_t node = all_ns ? enter_named(profile, ROOT_NODE, UNSAMPLED_NAME) : ROOT_NODE;
    profile_add(profile, node, profile_context(profile, (struct context){.process = own_row(sampler)}), naming->time,
                own_ns);
    if (all_ns > own_ns && sampler->events.request.follows_children) {
        struct context others = {.process = profile_add_process(profile, (struct profiled_process){0})};
        profile_add(profile, node, profile_context(profile, others), naming->time, all_ns - own_ns);
    }
}

/* A new thread's first sample comes only after a whole interval. */
static void explain_unsampled(const struct outside_sampler *sampler, prof_profile *profile)
{
    const uint64_t interval_ns = sampler->events.request.interval_ns;
    const uint64_t unsampled_ns = profile->heading.cpu_ns - sampler->samples * interval_ns;
    struct buffer note = {0};
    if (sampler->ended_threads * interval_ns > unsampled_ns / 4)
        buffer_printf(&note,
                      "%s threads or processes ended, and each may have run for up to %s since its last sample "
                      "or its start. To see more of brief ones, raise hz.",
                      format_count(sampler->ended_threads).text, format_duration(interval_ns).text);
    if (!events_see_system_time(&sampler->events))
        buffer_printf(&note,
                      "%sTime in the kernel is there, since only root may sample it from outside. Run prof as root, "
                      "or set kernel.perf_event_paranoid to 1, to see which calls it belongs to.",
                      note.size ? " " : "");
    profile_note_on(profile, NOTE_UNSAMPLED, buffer_text(&note));
    buffer_free(&note);
}

static void explain_rate(const struct outside_sampler *sampler, prof_profile *profile)
{
    const int32_t asked_hz = sampler->request.settings->options.hz;
    const int32_t hz = (int32_t)(NS_PER_S / sampler->events.request.interval_ns);
    struct buffer note = {0};
    if (asked_hz > hz)
        buffer_printf(&note, "hz=%d was cut to %d. Any faster, and a thread would do little but take samples.",
                      asked_hz, hz);
    profile_note_on(profile, NOTE_RATE, buffer_text(&note));
    buffer_free(&note);
}

static void add_notes(const struct outside_sampler *sampler, prof_profile *profile)
{
    explain_rate(sampler, profile);
    if (sampler->losses > 0)
        profile_note_on(profile, NOTE_UNSAMPLED,
                        "Samples came faster than prof could read them, and some were lost. Lower hz, or raise ulimit "
                        "-l for larger buffers.");
    explain_unsampled(sampler, profile);
    if (sampler->cut_samples <= sampler->truncated_samples / 2)
        return;
    struct buffer note = {0};
    buffer_printf(&note,
                  "The kernel copies only the innermost %u KiB of a stack, and stops at a page that was never "
                  "used. So these stacks lack their outer callers, whose totals are too low.%s",
                  sampler->events.attributes.sample_stack_user >> 10,
                  sampler->events.attributes.sample_stack_user < RING_MAX_STACK_SIZE
                      ? " With a higher ulimit -l, or as root, it may copy up to 63 KiB."
                      : "");
    profile_note_on(profile, NOTE_TRUNCATED, buffer_text(&note));
    buffer_free(&note);
}

static void describe(const struct outside_sampler *sampler, prof_profile *profile)
{
    struct heading *heading = &profile->heading;
    heading->program = profile->processes[own_row(sampler)].program;
    heading->pid = (uint32_t)sampler->request.pid;
    heading->start_unix_ns = sampler->began_ns + sampler->unix_offset_ns;
    heading->cpu_ns = profile_sum_by_id(profile, PROF_METRIC_TIME);
    heading->passes = 1;
    heading->mode = PROF_MODE_SAMPLE;
    heading->clock = PROF_CLOCK_CPU;
    heading->engine = profile_string(profile, "perf");
    heading->engine_reason = profile_string(profile, SAMPLED_FROM_OUTSIDE);
    profile_choose_default_metric(profile, sampler->request.settings->options.metric);
}

static prof_status fill(struct naming *naming, uint64_t counted_ns)
{
    prof_profile *profile = naming->profile;
    const size_t process_count = profile->process_count;
    naming->frames.binaries = naming->prefetch.binaries = module_set_binaries(&naming->sampler->modules);
    naming->jit_names = calloc(process_count, sizeof *naming->jit_names);
    naming->named = calloc(naming->sampler->stacks.nodes.count + 1, sizeof *naming->named);
    bool is_done = naming->named && naming->frames.binaries && naming->jit_names;
    if (is_done) {
        naming->time = profile_metric(profile, PROF_METRIC_TIME, false);
        naming->samples = profile_metric(profile, PROF_METRIC_SAMPLES, false);
        add_stacks(naming);
        add_unsampled(naming, counted_ns);
        describe(naming->sampler, profile);
        if (naming->sampler->timeline)
            add_timeline(naming);
        add_notes(naming->sampler, profile);
        is_done = frame_table_add_notes(&naming->frames);
    }
    for (size_t i = 0; naming->jit_names && i < process_count; i++)
        perf_map_free(&naming->jit_names[i].map);
    free(naming->jit_names);
    free(naming->named);
    frame_table_free(&naming->frames);
    free(naming->frames.binaries);
    return is_done ? PROF_OK : fail_no_memory();
}

prof_status naming_build(struct outside_sampler *sampler, uint64_t counted_ns, prof_profile **profile)
{
    struct naming naming = {.sampler = sampler, .profile = sampler->profile, .frames.profile = sampler->profile};
    const char *focus = sampler->request.settings->options.focus;
    prof_status status = fill(&naming, counted_ns);
    if (status == PROF_OK && focus)
        return delivery_apply_focus(focus, sampler->profile, profile);
    if (status == PROF_OK) {
        *profile = sampler->profile;
        sampler->profile = NULL;
    }
    return status;
}
