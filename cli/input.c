#include "cli/input.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/io.h"
#include "cli/folders.h"
#include "cli/progress.h"
#include "cli/symbolize.h"
#include "cli/terminal.h"
#include "formats/format.h"
#include "model/filter.h"
#include "model/hide.h"
#include "model/merge.h"
#include "model/metric.h"
#include "model/notes.h"
#include "model/sum.h"

#define MAX_INPUT_SIZE ((size_t)1 << 30)

const struct flag metric_flag = {
    .name = "metric",
    .letter = 'm',
    .placeholder = "NAME",
    .help = "such as time, calls, alloc_bytes or lock_wait",
};
const struct flag focus_flag = {
    .name = "focus", .placeholder = "FUNCTION", .help = "only stacks that contain this function"};
const struct flag thread_flag = {.name = "thread", .placeholder = "NAME|ID", .help = "only this thread"};
const struct flag process_flag = {
    .name = "process",
    .placeholder = "PROGRAM|PID",
    .help = "only these processes; may be repeated",
};
const struct flag label_flag = {
    .name = "label",
    .placeholder = "KEY[=VALUE]",
    .help = "only work with this label; may be repeated",
};
const struct flag hide_flag = {
    .name = "hide",
    .placeholder = "FUNCTION",
    .help = "charge its cost to its callers; takes * and ?, may be repeated",
};
const struct flag symbols_flag = {
    .name = "symbols",
    .placeholder = "DIR",
    .help = "name stripped code from the debug files here",
};
const struct flag state_flags[STATE_COUNT] = {
    [STATE_RUNNING] = {.name = "running", .help = "only time on a CPU, in a wall-clock profile"},
    [STATE_WAITING] = {.name = "waiting", .help = "only time spent waiting, for a lock or anything else"},
    [STATE_QUEUED] = {.name = "queued", .help = "only time spent ready to run, but without a CPU"},
};

static bool is_standard_input(const char *path)
{
    return strcmp(path, "-") == 0;
}

const char *input_name(const char *path)
{
    return is_standard_input(path) ? "standard input" : path;
}

prof_status input_read(const char *path, struct buffer *bytes)
{
    static bool standard_input_used;
    struct stat file;
    int error;
    if (is_standard_input(path)) {
        if (standard_input_used)
            return fail(PROF_ERR_INVALID, "Standard input can be read only once; name the other file");
        standard_input_used = true;
        error = read_all(STDIN_FILENO, MAX_INPUT_SIZE, bytes);
    } else {
        bool too_large = stat(path, &file) == 0 && (size_t)file.st_size > MAX_INPUT_SIZE;
        error = too_large ? EFBIG : read_path(path, MAX_INPUT_SIZE, bytes);
    }
    if (error == EFBIG)
        return fail(PROF_ERR_INVALID, "%s: it is larger than the limit of %zu MiB", input_name(path),
                    MAX_INPUT_SIZE >> 20);
    return error ? fail_errno(PROF_ERR_IO, error, "Can't read %s", input_name(path)) : PROF_OK;
}

/* The merge leaves a note too, but the formats that hold one metric hold no notes. */
static void warn_if_left_out(const struct arguments *arguments, const char *path, const prof_profile *profile,
                             const prof_profile *sum)
{
    const struct metric *shown = &sum->metrics[sum->default_metric];
    if (profile->sample_count > 1 && !profile_holds_metric(profile, shown) && !flag_value(arguments, &metric_flag))
        complain("%s lacks the metric %s, so a format that holds one metric leaves it out; --metric chooses which",
                 input_name(path), shown->name);
}

/* The files that have been read so far. */
struct inputs {
    struct profile_sum sum;
    uint64_t earliest_unix_ns;
    uint32_t earliest_pid; /* 0 for a sum of several processes */
    bool has_repeat;
};

/* A sum keeps the start of its first part, to the nanosecond. Parts that flags chose share one without overlapping. */
static void warn_if_repeated(struct inputs *inputs, const char *path, const prof_profile *profile)
{
    const struct heading *heading = &profile->heading;
    if (!heading->start_unix_ns || inputs->has_repeat || profile_has_note_on(profile, NOTE_SELECTION))
        return;
    inputs->has_repeat = heading->start_unix_ns == inputs->earliest_unix_ns &&
                         (heading->pid == inputs->earliest_pid || !heading->pid || !inputs->earliest_pid);
    if (inputs->has_repeat)
        complain("%s starts at the same instant as another file. If one is a copy of the other, or a merge that "
                 "holds it, that cost is counted twice",
                 input_name(path));
    if (heading->start_unix_ns < inputs->earliest_unix_ns) {
        inputs->earliest_unix_ns = heading->start_unix_ns;
        inputs->earliest_pid = heading->pid;
    }
}

static void match_fractions(struct profile_sum *sum, prof_profile *profile)
{
    profile_match_fractions(sum->total, profile);
    profile_match_fractions(profile, sum->total);
    if (sum->batch)
        profile_match_fractions(sum->batch, sum->total);
}

static prof_status add_file(const struct arguments *arguments, const char *path, struct inputs *inputs)
{
    struct profile_sum *sum = &inputs->sum;
    struct buffer bytes = {0};
    prof_profile *profile = NULL;
    prof_status status = input_read(path, &bytes);
    if (status == PROF_OK)
        status = formats_read(buffer_text(&bytes), bytes.size, input_name(path), &profile);
    buffer_free(&bytes);
    if (status != PROF_OK)
        return status;
    warn_if_repeated(inputs, path, profile);
    if (sum->total)
        match_fractions(sum, profile);
    if (sum->total && sum->total->sample_count > 1)
        warn_if_left_out(arguments, path, profile, sum->total);
    status = profile_sum_add(sum, profile);
    return status == PROF_OK ? PROF_OK : fail(status, "%s: %s", input_name(path), prof_last_error());
}

static prof_status add_folder(const struct arguments *arguments, const char *folder, struct inputs *inputs)
{
    struct buffer paths = {0};
    size_t count = 0, done = 0;
    prof_status status = folder_list_profiles(folder, &paths);
    FOR_EACH_NAME(path, &paths)
        count++;
    for (const char *path = buffer_text(&paths); status == PROF_OK && *path; path += strlen(path) + 1) {
        progress_step("reading %zu of %zu, %s", ++done, count, path);
        status = add_file(arguments, path, inputs);
    }
    buffer_free(&paths);
    return status;
}

/* Each key is a copy of the flag's value, cut at its '='. */
static prof_status read_labels(const struct arguments *arguments, struct label *labels, size_t *count)
{
    for (size_t i = 0; i < arguments->flag_count; i++) {
        if (arguments->flags[i].flag != &label_flag)
            continue;
        char *value = strdup(arguments->flags[i].value);
        if (!value)
            return fail_no_memory();
        const char *key = strsep(&value, "=");
        labels[(*count)++] = (struct label){key, value};
    }
    return PROF_OK;
}

/* Returns how many were given. */
static size_t read_states(const struct arguments *arguments, enum run_state *chosen)
{
    size_t count = 0;
    for (enum run_state state = 0; state < STATE_COUNT; state++)
        if (flag_value(arguments, &state_flags[state]))
            *chosen = state, count++;
    return count;
}

static bool has_filter_flags(const struct arguments *arguments)
{
    return flag_value(arguments, &focus_flag) || flag_value(arguments, &thread_flag) ||
           flag_value(arguments, &label_flag) || flag_value(arguments, &process_flag) ||
           read_states(arguments, &(enum run_state){0}) > 0;
}

bool input_is_filtered(const struct arguments *arguments)
{
    return has_filter_flags(arguments) || has_timeline_flags(arguments);
}

static prof_status apply_filter(const struct arguments *arguments, prof_profile **profile)
{
    struct label *labels = calloc(arguments->flag_count + 1, sizeof *labels);
    const char **processes = calloc(arguments->flag_count + 1, sizeof *processes);
    struct filter filter = {
        .processes = processes,
        .focus = flag_value(arguments, &focus_flag),
        .thread = flag_value(arguments, &thread_flag),
        .labels = labels,
    };
    filter.by_state = read_states(arguments, &filter.state) > 0;
    for (size_t i = 0; processes && i < arguments->flag_count; i++)
        if (arguments->flags[i].flag == &process_flag)
            processes[filter.process_count++] = arguments->flags[i].value;
    prof_status status = labels && processes ? read_labels(arguments, labels, &filter.label_count) : fail_no_memory();
    if (status == PROF_OK && has_filter_flags(arguments)) {
        prof_profile *whole = *profile;
        status = profile_filter(whole, &filter, profile);
        prof_profile_free(whole);
    }
    for (size_t i = 0; i < filter.label_count; i++)
        free((char *)labels[i].key);
    free(labels);
    free(processes);
    return status;
}

/* `side` names one of the profiles that are compared, which may lack a function of the other's; else it is NULL. */
static prof_status apply_hiding(const struct arguments *arguments, const char *side, prof_profile **profile)
{
    prof_profile *whole = *profile;
    bool *hidden = calloc(whole->function_count, sizeof *hidden);
    prof_status status = hidden ? PROF_OK : fail_no_memory();
    for (size_t i = 0; status == PROF_OK && i < arguments->flag_count; i++) {
        if (arguments->flags[i].flag == &hide_flag)
            status = hide_choose(whole, arguments->flags[i].value, hidden);
        if (status == PROF_ERR_INVALID && side) {
            complain("%s: --hide: %s", side, prof_last_error());
            status = PROF_OK;
        }
    }
    if (status == PROF_ERR_INVALID)
        set_error("--hide: %s", prof_last_error());
    if (status == PROF_OK) {
        status = profile_hide(whole, hidden, profile);
        prof_profile_free(whole);
    }
    free(hidden);
    return status;
}

static prof_status apply_selection(const struct arguments *arguments, prof_profile **profile)
{
    const char *metric = flag_value(arguments, &metric_flag);
    prof_status status = metric ? profile_find_metric(*profile, metric, &(*profile)->default_metric) : PROF_OK;
    if (status == PROF_OK && has_timeline_flags(arguments))
        status = select_from_timeline(arguments, profile);
    return status == PROF_OK ? apply_filter(arguments, profile) : status;
}

prof_status input_check_symbols(const struct arguments *arguments)
{
    for (size_t i = 0; i < arguments->flag_count; i++)
        if (arguments->flags[i].flag == &symbols_flag && access(arguments->flags[i].value, R_OK) != 0)
            return fail_errno(PROF_ERR_IO, errno, "--symbols: Can't read %s", arguments->flags[i].value);
    return PROF_OK;
}

prof_status input_apply_symbols(const struct arguments *arguments, prof_profile **profile)
{
    char **folders = calloc(arguments->flag_count + 1, sizeof *folders);
    prof_status status = folders ? input_check_symbols(arguments) : fail_no_memory();
    for (size_t i = 0, count = 0; status == PROF_OK && i < arguments->flag_count; i++)
        if (arguments->flags[i].flag == &symbols_flag)
            folders[count++] = (char *)arguments->flags[i].value;
    if (status == PROF_OK)
        status = symbolize(profile, folders);
    free(folders);
    return status;
}

prof_status input_load(const struct arguments *arguments, char *const *paths, size_t count, prof_profile **profile)
{
    *profile = NULL;
    if (read_states(arguments, &(enum run_state){0}) > 1)
        return fail(PROF_ERR_INVALID, "--running, --waiting and --queued exclude each other; for all, give none");
    struct inputs inputs = {.earliest_unix_ns = UINT64_MAX};
    prof_status status = PROF_OK;
    for (size_t i = 0; i < count && status == PROF_OK; i++) {
        if (count > 1)
            progress_step("reading %zu of %zu, %s", i + 1, count, input_name(paths[i]));
        else
            progress_step("reading %s", input_name(paths[i]));
        status = (is_folder(paths[i]) ? add_folder : add_file)(arguments, paths[i], &inputs);
    }
    if (status == PROF_OK)
        status = profile_sum_finish(&inputs.sum, profile);
    profile_sum_free(&inputs.sum);
    if (status == PROF_OK)
        status = input_apply_symbols(arguments, profile);
    if (status == PROF_OK) {
        status = apply_selection(arguments, profile);
        if (status == PROF_OK && flag_value(arguments, &hide_flag))
            status = apply_hiding(arguments, count < arguments->operand_count ? input_name(paths[0]) : NULL, profile);
        if (status != PROF_OK && count == 1)
            set_error("%s: %s", input_name(paths[0]), prof_last_error());
    }
    if (status != PROF_OK) {
        prof_profile_free(*profile);
        *profile = NULL;
    }
    return status;
}
