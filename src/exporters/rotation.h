/*
 * The private files of an app-wide profile. A name that holds a pattern never replaces another profile: it takes the
 * next free number. A series always has a number, is bounded, and has a link to its latest file.
 */
#pragma once
#include "exporters/retention.h"

struct rotation {
    struct file_target given;
    uint64_t keep; /* 0 unless it is a series */
    bool is_child;
    uint64_t last_number; /* 0 until the folder has been read */
    struct retention shelves[FORMAT_COUNT];
    bool has_warned;
};

/* Where a profile went: a path for each format. Start from {0}. */
struct written_files {
    char *paths[FORMAT_COUNT];
    size_t count;
};

/* With a `keep`, the files are a series. A child's names hold its pid. A failure leaves `rotation` empty. */
prof_status rotation_open(const struct file_request *request, uint64_t keep, bool is_child, struct rotation *rotation);

/* Writes new files if `files` is empty, and fills it. Otherwise it writes those files again. */
prof_status rotation_write(struct rotation *rotation, const prof_profile *profile, struct written_files *files);

/* In a forked child, where the parent may have been writing. It allocates and frees nothing. */
void rotation_after_fork(struct rotation *rotation);

/* Each leaves it empty. */
void rotation_close(struct rotation *rotation);
void written_files_free(struct written_files *files);
