/* prof report: the text report of one profile. */
#include "cli/input.h"
#include "cli/progress.h"
#include "cli/tables.h"

static int run_report(const struct arguments *arguments)
{
    struct text_options options = {.metric = flag_value(arguments, &metric_flag)};
    prof_profile *profile = NULL;
    struct buffer report = {0};
    prof_status status = tables_read_flags(arguments, true, &options);
    if (status == PROF_OK)
        status = input_load(arguments, arguments->operands, 1, &profile);
    if (status == PROF_OK) {
        progress_step("adding up");
        status = text_report(profile, &options, &report);
        if (status == PROF_ERR_INVALID && input_is_filtered(arguments))
            set_error("In the selected part of the profile: %s", prof_last_error());
    }
    if (status == PROF_OK)
        status = print_bytes(&report);
    buffer_free(&report);
    prof_profile_free(profile);
    return conclude(status);
}

const struct command report_command = {
    .name = "report",
    .summary = "show where the time or memory went",
    .usage = "FILE [FLAGS]",
    .description = "Prints a profile's heading, a table of its functions and its call tree.\n"
                   "A FUNCTION is a name, or file.c:name where that is ambiguous.\n",
    .examples = "  prof report app.pb.gz\n"
                "  prof report app.pb.gz --sort total --limit 10\n"
                "  prof report app.pb.gz --callers parse\n"
                "  prof report app.pb.gz --metric alloc_bytes --label route=/search\n"
                "  prof report app.pb.gz --metric peak_bytes --hide 'x*alloc'\n"
                "  ssh host cat app.pb.gz | prof report -\n",
    .flags = (const struct flag *const[]){SELECTION_FLAGS, TABLE_FLAGS, NULL},
    .min_operands = 1,
    .max_operands = 1,
    .run = run_report,
};
