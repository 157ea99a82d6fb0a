/* prof run --merge: the processes hand their profiles over, and one is written of them all. */
#pragma once
#include "cli/run_child.h"
#include "cli/run_summary.h"

struct run_merge {
    struct file_target target;
    char *folder, *prefix; /* of the files of processes that can't report */
};

/* Checks the output, and sets the variables that turn the command's profiles into parts. Close it even on failure. */
prof_status run_merge_open(struct run_merge *merge, const struct settings *settings, const char *program);

/* Once the command has ended and the last reports are in. Returns an exit status, having said why. */
int run_merge_finish(struct run_merge *merge, struct run_summary *summary, const struct settings *settings,
                     const struct child *child);

void run_merge_close(struct run_merge *merge);
