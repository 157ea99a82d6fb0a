/* prof diff: what changed from one profile to another. */
#include "cli/input.h"
#include "cli/output.h"
#include "cli/progress.h"
#include "cli/tables.h"
#include "formats/format.h"
#include "formats/html/html.h"
#include "model/merge.h"

static const struct flag all_flag = {.name = "all", .help = "also show the changes that noise can explain"};

static prof_status write_diff(const struct diff *diff, const struct text_options *options, const struct format *format,
                              const char *path)
{
    struct buffer bytes = {0};
    prof_status status =
        format->write == html_write ? html_write_diff(diff, options->all, &bytes) : text_diff(diff, options, &bytes);
    if (status == PROF_OK)
        status = output_store(path, &bytes);
    buffer_free(&bytes);
    return status;
}

static prof_status compare(const prof_profile *old, const prof_profile *new, const struct text_options *options,
                           const struct output *output)
{
    progress_step("comparing");
    struct diff diff;
    prof_status status = options->function ? diff_build_calls(old, new, &diff) : diff_build(old, new, NULL, &diff);
    for (size_t i = 0; i < output->target.count && status == PROF_OK; i++)
        status = write_diff(&diff, options, output->target.files[i].format, output->paths[i]);
    diff_free(&diff);
    return status;
}

static prof_status check_formats(const struct file_target *target, const struct text_options *options)
{
    for (size_t i = 0; i < target->count; i++) {
        const struct format *format = target->files[i].format;
        if (format->write != html_write && format->write != text_write)
            return fail(PROF_ERR_INVALID, "A diff is written as text or html, not as %s", format->name);
        if (format->write == html_write && options->function)
            return fail(PROF_ERR_INVALID, "--callers is for text. The page shows the callers of every function");
    }
    return PROF_OK;
}

static prof_status read_flags(const struct arguments *arguments, const struct output *output,
                              struct text_options *options)
{
    options->all = flag_value(arguments, &all_flag) != NULL;
    prof_status status = tables_read_flags(arguments, output_is_standard(output->paths[0]), options);
    if (status == PROF_OK && options->sort == SORT_CALLS)
        return fail(PROF_ERR_INVALID, "A diff sorts by self, total or name; to compare calls, use --metric calls");
    return status;
}

static int run_diff(const struct arguments *arguments)
{
    struct output output;
    struct text_options options = {0};
    prof_profile *sides[2] = {NULL, NULL};
    prof_status status = output_open(arguments, &output);
    if (status == PROF_OK)
        status = read_flags(arguments, &output, &options);
    if (status == PROF_OK)
        status = check_formats(&output.target, &options);
    for (size_t side = DIFF_OLD; side <= DIFF_NEW && status == PROF_OK; side++)
        status = input_load(arguments, arguments->operands + side, 1, &sides[side]);
    for (size_t side = DIFF_OLD; side <= DIFF_NEW && status == PROF_OK; side++)
        profile_match_fractions(sides[side], sides[!side]);
    if (status == PROF_OK)
        status = compare(sides[DIFF_OLD], sides[DIFF_NEW], &options, &output);
    prof_profile_free(sides[DIFF_OLD]);
    prof_profile_free(sides[DIFF_NEW]);
    output_close(&output);
    return conclude(status);
}

const struct command diff_command = {
    .name = "diff",
    .summary = "show what got slower and faster",
    .usage = "OLD NEW [FLAGS]",
    .description = "Compares two profiles by function, as a table, or as a page with a flame graph\n"
                   "that is red where the cost grew and blue where it shrank. It shows only the\n"
                   "changes that sampling noise can't explain, each with its interval. The exit\n"
                   "status is 0 however much has changed.\n",
    .examples = "  prof diff before.pb.gz after.pb.gz\n"
                "  prof diff before.pb.gz after.pb.gz --output change.html\n"
                "  prof diff before.pb.gz after.pb.gz --callers parse\n"
                "  prof diff monday.pb.gz friday.pb.gz --metric live_bytes\n",
    .flags = (const struct flag *const[]){&all_flag, OUTPUT_FLAGS, SELECTION_FLAGS, TABLE_FLAGS, NULL},
    .min_operands = 2,
    .max_operands = 2,
    .run = run_diff,
};
