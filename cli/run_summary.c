#include "cli/run_summary.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>
#include <utlist.h>

#include "app/run_report.h"
#include "cli/terminal.h"
#include "formats/pprof/pprof.h"
#include "formats/values.h"
#include "model/merge.h"
#include "model/metric.h"
#include "model/summary.h"

#define FUNCTIONS_SHOWN 10

struct draft {
    struct draft *next;
    pid_t pid;
    prof_profile *profile;
};

prof_status run_summary_open(struct run_summary *summary)
{
    /* Not in the place of a standard stream that is closed. */
    int created = memfd_create(RUN_REPORT_FILE, MFD_CLOEXEC);
    *summary = (struct run_summary){.reports = created < 0 ? -1 : fcntl(created, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)};
    struct stat file;
    if (summary->reports < 0 || fstat(summary->reports, &file) != 0)
        return fail_errno(PROF_ERR_IO, errno, "Can't create a file in memory");
    close(created);
    char address[64];
    snprintf(address, sizeof address, "%d:%d:%ju", getpid(), summary->reports, (uintmax_t)file.st_ino);
    summary->sum = profile_create();
    return summary->sum && setenv(RUN_REPORT_VARIABLE, address, true) == 0 ? PROF_OK : fail_no_memory();
}

/* ---- Collecting ---- */

static void drop_draft(struct run_summary *summary, struct draft *draft)
{
    LL_DELETE(summary->drafts, draft);
    prof_profile_free(draft->profile);
    free(draft);
}

/* Takes the profile. One that doesn't mix with the rest, after an edit changed the clock, is left out of the sum. */
static void add_profile(struct run_summary *summary, const struct run_report *report, prof_profile *profile)
{
    struct draft *draft;
    LL_SEARCH_SCALAR(summary->drafts, draft, pid, report->pid);
    if (draft && report->replaces_draft)
        drop_draft(summary, draft);
    if (report->is_draft && (draft = malloc(sizeof *draft))) {
        *draft = (struct draft){.pid = report->pid, .profile = profile};
        LL_PREPEND(summary->drafts, draft);
        return;
    }
    profile_merge(summary->sum, profile);
    prof_profile_free(profile);
}

static void add_names(struct run_summary *summary, const struct run_report *report, const char *names)
{
    const char *end = names + report->names_size;
    summary->upload_count += names == end;
    for (const char *name = names; !report->replaces_draft && name < end;
         name += strnlen(name, (size_t)(end - name)) + 1) {
        char **slot = &summary->latest_names[summary->file_count++ % NAMES_SHOWN];
        free(*slot);
        *slot = strndup(name, (size_t)(end - name));
    }
}

/* False unless the whole of one has come. */
static bool take_report(struct run_summary *summary, off_t file_size)
{
    struct run_report report;
    const off_t start = summary->read_size + (off_t)sizeof report;
    if (start > file_size || pread(summary->reports, &report, sizeof report, summary->read_size) != sizeof report)
        return false;
    const uint64_t left = (uint64_t)(file_size - start), size = report.names_size + report.pprof_size;
    if (report.magic != RUN_REPORT_MAGIC || report.names_size > left || report.pprof_size > left - report.names_size)
        return false;
    char *bytes = malloc(size + 1);
    prof_profile *profile;
    if (bytes && pread(summary->reports, bytes, size, start) == (ssize_t)size) {
        add_names(summary, &report, bytes);
        if (pprof_read(bytes + report.names_size, report.pprof_size, "a run report", &profile) == PROF_OK)
            add_profile(summary, &report, profile);
    }
    free(bytes);
    summary->read_size = start + (off_t)size;
    return true;
}

void run_summary_collect(struct run_summary *summary)
{
    struct stat file;
    if (fstat(summary->reports, &file) != 0 || file.st_size == summary->read_size)
        return;
    while (take_report(summary, file.st_size))
        continue;
    fallocate(summary->reports, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, summary->read_size);
}

/* ---- Printing ---- */

/* Each is taken out of `costs` as it is shown. */
static void append_top_functions(struct buffer *out, const prof_profile *profile, struct cost *costs)
{
    const struct metric *metric = &profile->metrics[profile->default_metric];
    const char *clock = profile->heading.clock == PROF_CLOCK_WALL ? "wall " : "CPU ";
    buffer_printf(out, "Top functions by %s%s, of %s in all:\n%12s %7s %7s  function",
                  metric->id == PROF_METRIC_TIME ? clock : "", metric_title(metric),
                  format_value(costs[0].total, metric->unit).text, "self", "self%", "total%");
    for (size_t shown = 0; shown < FUNCTIONS_SHOWN; shown++) {
        size_t top = 1;
        for (size_t function = 2; function < profile->function_count; function++)
            top = costs[function].self > costs[top].self ? function : top;
        if (costs[top].self == 0)
            return;
        buffer_printf(out, "\n%12s %7s %7s  %s", format_value(costs[top].self, metric->unit).text,
                      format_percent(costs[top].self, costs[0].total).text,
                      format_percent(costs[top].total, costs[0].total).text, profile->functions[top].name);
        costs[top].self = 0;
    }
}

static const char *why_nothing(const prof_profile *profile)
{
    for (size_t note = 0; note < profile->note_count; note++)
        if (profile->note_topics[note] == NOTE_UNSEEN)
            return profile->notes[note];
    return "The command ended before anything was recorded";
}

static void print_top_functions(const prof_profile *profile)
{
    struct summary costs;
    struct buffer table = {0};
    if (profile_sum(profile, profile->default_metric) == 0) {
        complain("%s", why_nothing(profile));
    } else if (conclude(summary_build(profile, SUMMARY_FUNCTIONS, &costs)) == EXIT_OK) {
        append_top_functions(&table, profile, costs.function_costs[profile->default_metric]);
        complain("%s", buffer_text(&table));
        summary_free(&costs);
    }
    buffer_free(&table);
}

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

void run_summary_print(struct run_summary *summary, int wait_status)
{
    run_summary_collect(summary);
    for (; summary->drafts; drop_draft(summary, summary->drafts))
        profile_merge(summary->sum, summary->drafts->profile);
    if (summary->file_count > 0 || summary->upload_count > 0) {
        print_top_functions(summary->sum);
        print_names(summary);
    } else if (WIFSIGNALED(wait_status)) {
        complain("No profile was written: the command was ended by signal %d (%s). With --interval, it would have "
                 "left those up to then",
                 WTERMSIG(wait_status), strsignal(WTERMSIG(wait_status)));
    } else if (WEXITSTATUS(wait_status) != EXIT_CANNOT_RUN && WEXITSTATUS(wait_status) != EXIT_NOT_FOUND) {
        complain("The command reported no profile. It may have gone on as another user, in the background, or as a "
                 "program that can't be profiled");
    }
}

void run_summary_close(struct run_summary *summary)
{
    while (summary->drafts)
        drop_draft(summary, summary->drafts);
    for (size_t index = 0; index < NAMES_SHOWN; index++)
        free(summary->latest_names[index]);
    prof_profile_free(summary->sum);
    if (summary->reports >= 0)
        close(summary->reports);
}
