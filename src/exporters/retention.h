/*
 * The files of one series in one folder, oldest first. Several processes may trim the same series at once: they agree
 * on the order, so they need no lock. Start from {0}.
 */
#pragma once
#include "exporters/file.h"

/* Two name patterns in one folder: the first process's, and its children's. */
struct series {
    const char *patterns[2];
};

struct retention {
    struct retained_file *files; /* as of the last look at the folder, and those added since */
    size_t count;
    size_t additions_until_look;
};

/* The highest %n in the folder among the names that `pattern` gives this process. 0 if there is none. */
uint64_t retention_highest_number(const char *pattern);

/* Adds the file that was just written, and removes the oldest until `keep` are left. */
prof_status retention_add(struct retention *shelf, struct series series, const char *path, uint64_t keep);

void retention_free(struct retention *shelf);
