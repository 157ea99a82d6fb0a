/* Where the reports of the command's processes arrive. See app/run_report.h. */
#pragma once
#include <sys/types.h>

#include "app/run_report.h"

struct run_inbox {
    struct inbox_file {
        int descriptor; /* or -1 */
        off_t read_size;
    } files[2];
    char *path; /* of the second, or NULL */
    bool is_sealed;
};

/* Sets the variable that tells the command where to write. Close it even on failure. */
prof_status run_inbox_open(struct run_inbox *inbox);

/* From now on senders know that they are too late. */
void run_inbox_seal(struct run_inbox *inbox);

struct received_report {
    struct run_report header;
    struct buffer text;
    prof_profile *profile;
};

/* False if no whole one is waiting. Otherwise the caller frees the text and the profile. */
bool run_inbox_take(struct run_inbox *inbox, struct received_report *report);

void run_inbox_close(struct run_inbox *inbox);
