/* Resolves an output's path, checks that it can be written, and words the error if it can't. */
#pragma once
#include "base/buffer.h"
#include "exporters/file.h"

struct destination {
    struct buffer path; /* after links */
    int descriptor;     /* one of this process's own, or -1 */
    mode_t mode;        /* of what is there; 0 if nothing is */
};

/* These two return 0 or an errno value. The caller frees `to->path`, whatever the result. */
int destination_locate(const char *path, enum file_policy policy, struct destination *to);
int destination_check(const struct destination *to);

bool destination_is_device_or_pipe(const struct destination *to);

/* The descriptor that a path such as "-" or /dev/stderr names, or -1. */
int destination_descriptor(const char *path);

/* PROF_OK if `error` is 0. Otherwise the failure, which names `path`, the user and the folder. */
prof_status destination_report(int error, const char *path, const struct destination *to);

int folder_length(const char *path);
prof_status status_of_error(int error);
