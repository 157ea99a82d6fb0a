/* Writes profiles to files. A file is never left half written. */
#pragma once
#include <sys/types.h>
#include <time.h>

#include "formats/format.h"

enum file_policy {
    FILE_PLAIN,   /* a link at the path is followed, and a failure is only reported */
    FILE_RESCUED, /* the same, but what can't be written goes to the temporary folder, and the error says where */
    FILE_PRIVATE, /* only its user can read it, and a link at the path is replaced, never followed */
    FILE_UNTRIED, /* never written: only its name is checked, and no folder is looked at or created */
};

/* The options of the same names. Only `output` may not be NULL. */
struct file_request {
    const char *output;
    const char *dir;
    const char *format;
    enum file_policy policy;
};

struct output_file {
    const struct format *format;
    char *pattern;  /* "-", or an absolute path that still holds its % patterns */
    char *rescue;   /* where it went when it could not be written */
    bool is_stream; /* a device, pipe or descriptor, which is written to and never replaced */
};

/* A file for each format. It no longer depends on the working folder. */
struct file_target {
    struct output_file files[FORMAT_COUNT];
    size_t count;
    enum file_policy policy;
};

/* What %p, %t and %n stand for. */
struct file_stamp {
    pid_t pid;
    time_t time;
    uint64_t sequence;
};

/* Resolves the paths, creates `dir`, and checks that the files could be written. A failure leaves `target` empty. */
prof_status file_target_open(const struct file_request *request, struct file_target *target);

/* Accepts an empty target. */
void file_target_close(struct file_target *target);

/* This process, this moment, and the next number for this output, from 1. */
struct file_stamp file_target_next_stamp(const struct file_target *target);

/* Writes every file, and reports the first failure. */
prof_status file_target_write(struct file_target *target, const prof_profile *profile, struct file_stamp stamp);

/* Whether the output holds the pattern %`letter`. */
bool file_target_uses(const struct file_target *target, char letter);

/* Whether the two would replace each other's files. */
bool file_targets_overlap(const struct file_target *one, const struct file_target *other);

/* Gives each file this name, with its own folder and extension. A failure changes nothing. */
prof_status file_target_rename(struct file_target *target, const char *stem);

/* Puts ".%p" before each extension, so that no other process writes the same files. */
prof_status file_target_add_pid(struct file_target *target);
