/* The sum of what the command's processes report, and what `prof run` says of their files. */
#pragma once
#include "cli/run_inbox.h"
#include "model/sum.h"
#include "options/settings.h"

#define NAMES_SHOWN 6

struct run_summary {
    struct run_inbox inbox;
    bool merges; /* so that only parts count */
    struct profile_sum sum;
    struct draft *drafts; /* may still be replaced, so not yet in the sum */
    uint64_t cpu_ns, slow_count;
    size_t file_count, upload_count, failure_count, left_out_count;
    char *latest_names[NAMES_SHOWN]; /* a ring */
    char *first_failure, *why_left_out;
};

/* Close it even on failure. */
prof_status run_summary_open(struct run_summary *summary, bool merges);

/* Takes in the reports that have come, and gives their memory back. */
void run_summary_collect(struct run_summary *summary);

/* Takes a profile that came in another way. */
void run_summary_add(struct run_summary *summary, prof_profile *profile);

/* The caller frees it. NULL if there is none. */
prof_profile *run_summary_take_total(struct run_summary *summary);

/* These three write to standard error. The first says which files were written, and which could not be. */
void run_summary_print_files(const struct run_summary *summary);
void run_summary_suggest_merge(const struct run_summary *summary, const prof_profile *total);

/* For when nothing was reported. `wait_status` is the command's. */
void run_summary_explain_silence(const struct settings *settings, int wait_status);

void run_summary_close(struct run_summary *summary);
