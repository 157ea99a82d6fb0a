#include "cli/run_summary.h"

#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>
#include <utlist.h>

#include "cli/result.h"
#include "cli/terminal.h"
#include "formats/values.h"
#include "model/processes.h"

/* From this many processes on, their files are too many to read one by one. */
#define MANY_PROCESSES 4

struct draft {
    struct draft *next;
    prof_profile *profile;
};

prof_status run_summary_open(struct run_summary *summary, bool merges)
{
    *summary = (struct run_summary){.merges = merges};
    return run_inbox_open(&summary->inbox);
}

/* ---- Collecting ---- */

/* One that doesn't mix with the rest, after an edit changed the clock, is left out. */
static void add_to_sum(struct run_summary *summary, prof_profile *profile)
{
    if (profile_sum_add(&summary->sum, profile) != PROF_OK && summary->left_out_count++ == 0)
        summary->why_left_out = strdup(prof_last_error());
}

static prof_profile *take_draft(struct run_summary *summary, struct draft *draft)
{
    prof_profile *profile = draft->profile;
    LL_DELETE(summary->drafts, draft);
    free(draft);
    return profile;
}

/* A process's next profile repeats its draft. One from the program that it has executed makes the draft final. */
static void settle_drafts(struct run_summary *summary, const struct profiled_process *next)
{
    struct draft *draft, *following;
    LL_FOREACH_SAFE(summary->drafts, draft, following)
    {
        const struct profiled_process *process = draft->profile->processes;
        if (process->key == next->key)
            prof_profile_free(take_draft(summary, draft));
        else if (process->pid == next->pid && process->end_unix_ns <= next->began_unix_ns)
            add_to_sum(summary, take_draft(summary, draft));
    }
}

static void add_profile(struct run_summary *summary, prof_profile *profile, bool is_draft)
{
    settle_drafts(summary, profile->processes);
    struct draft *draft = is_draft ? malloc(sizeof *draft) : NULL;
    if (!draft) {
        add_to_sum(summary, profile);
        return;
    }
    *draft = (struct draft){.profile = profile};
    LL_PREPEND(summary->drafts, draft);
}

void run_summary_add(struct run_summary *summary, prof_profile *profile)
{
    add_profile(summary, profile, false);
}

static void add_names(struct run_summary *summary, const struct buffer *names)
{
    for (size_t at = 0; at < names->size; at += strlen(names->data + at) + 1) {
        char **slot = &summary->latest_names[summary->file_count++ % NAMES_SHOWN];
        free(*slot);
        *slot = strdup(names->data + at);
    }
}

static void add_report(struct run_summary *summary, const struct received_report *report)
{
    const struct run_report *header = &report->header;
    summary->cpu_ns = add_capped(summary->cpu_ns, header->cpu_ns);
    summary->slow_count = add_capped(summary->slow_count, header->is_draft ? 0 : header->slow_count);
    summary->upload_count += header->outcome == REPORT_QUEUED;
    if (header->outcome == REPORT_WRITTEN && !header->replaces_draft)
        add_names(summary, &report->text);
    if (header->outcome == REPORT_FAILED && summary->failure_count++ == 0)
        summary->first_failure = strdup(buffer_text(&report->text));
    if (header->outcome == REPORT_PART)
        process_set_arguments(report->profile, 0, &report->text);
    if (!summary->merges || header->outcome == REPORT_PART)
        add_profile(summary, report->profile, header->is_draft);
    else
        prof_profile_free(report->profile);
}

void run_summary_collect(struct run_summary *summary)
{
    for (struct received_report report; run_inbox_take(&summary->inbox, &report); buffer_free(&report.text))
        add_report(summary, &report);
}

prof_profile *run_summary_take_total(struct run_summary *summary)
{
    while (summary->drafts)
        add_to_sum(summary, take_draft(summary, summary->drafts));
    prof_profile *total;
    conclude(profile_sum_finish(&summary->sum, &total));
    return total;
}

/* ---- Printing ---- */

/* The older files of a series may be gone by now. */
static void print_names(const struct run_summary *summary)
{
    const size_t count = summary->file_count;
    size_t unnamed = count;
    for (size_t index = count > NAMES_SHOWN ? count - NAMES_SHOWN : 0; index < count; index++) {
        const char *name = summary->latest_names[index % NAMES_SHOWN];
        bool is_standard = name && strcmp(name, "-") == 0;
        if (!is_standard && (!name || access(name, F_OK) != 0))
            continue;
        complain("Wrote %s", is_standard ? "to standard output" : name);
        unnamed--;
    }
    if (unnamed > 0)
        complain("Wrote %s other file%s", format_count(unnamed).text, plural(unnamed));
    if (summary->upload_count > 0)
        complain("Queued %s profile%s for upload", format_count(summary->upload_count).text,
                 plural(summary->upload_count));
}

void run_summary_print_files(const struct run_summary *summary)
{
    print_names(summary);
    if (summary->slow_count > 0)
        complain("%s block%s took longer than --slow. The report says why, under \"Slow blocks\"",
                 format_count(summary->slow_count).text, plural(summary->slow_count));
    if (summary->failure_count > 0)
        complain("%s profile%s could not be written. %s", format_count(summary->failure_count).text,
                 plural(summary->failure_count), summary->first_failure ? summary->first_failure : "");
}

void run_summary_suggest_merge(const struct run_summary *summary, const prof_profile *total)
{
    const uint64_t count = profile_process_total(total);
    if (count >= MANY_PROCESSES && summary->file_count >= MANY_PROCESSES && summary->upload_count == 0)
        complain("Each of %s processes has a file of its own. For one profile of them all, use `prof run --merge`",
                 format_count(count).text);
}

void run_summary_explain_silence(const struct settings *settings, int wait_status)
{
    if (WIFSIGNALED(wait_status))
        complain("No profile was reported: the command was ended by signal %d (%s). With --interval, it would have "
                 "left those up to then",
                 WTERMSIG(wait_status), strsignal(WTERMSIG(wait_status)));
    else if (WEXITSTATUS(wait_status) == EXIT_CANNOT_RUN || WEXITSTATUS(wait_status) == EXIT_NOT_FOUND)
        return;
    else if (settings->enable != PROF_ON)
        complain("No profile was reported, since profiling was not enabled");
    else
        complain("No profile was reported. The command may have %sgone on in the background, or as a program that "
                 "can't be profiled. If it could reach neither /proc nor the temporary folder, it has written its "
                 "file unreported",
                 settings->options.min_duration ? "ended within min_duration, or " : "");
}

void run_summary_close(struct run_summary *summary)
{
    while (summary->drafts)
        prof_profile_free(take_draft(summary, summary->drafts));
    for (size_t index = 0; index < NAMES_SHOWN; index++)
        free(summary->latest_names[index]);
    free(summary->first_failure);
    free(summary->why_left_out);
    profile_sum_free(&summary->sum);
    run_inbox_close(&summary->inbox);
}
