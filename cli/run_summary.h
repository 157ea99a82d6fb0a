/* What `prof run` says at the end, from the reports of the command's processes. */
#pragma once
#include <sys/types.h>

#include "model/profile.h"

#define NAMES_SHOWN 6

struct run_summary {
    int reports; /* the file that they append to */
    off_t read_size;
    prof_profile *sum;
    struct draft *drafts; /* may still be replaced, so not yet in the sum */
    size_t file_count, upload_count;
    char *latest_names[NAMES_SHOWN]; /* a ring */
};

/* Sets the variable that tells the command where to write. Close it even on failure. */
prof_status run_summary_open(struct run_summary *summary);

/* Takes in the reports that have come, and gives their memory back. */
void run_summary_collect(struct run_summary *summary);

/* On standard error. `wait_status` is the command's. */
void run_summary_print(struct run_summary *summary, int wait_status);

void run_summary_close(struct run_summary *summary);
