/* Carrying parts of one profile into another: the common ground of filter and merge. */
#pragma once
#include "model/profile.h"

struct copied_process {
    uint32_t index;
    uint32_t left_out; /* as below, in this process alone */
};

/* Each list maps an index in `from` to its index in `to`; 0 until it has been copied. */
struct copy {
    prof_profile *to;
    const prof_profile *from;
    uint32_t *functions, *frames, *nodes, *contexts;
    size_t metrics[MAX_METRICS];
    uint32_t left_out;                /* a bit for each metric of `from` whose values are not copied */
    struct copied_process *processes; /* NULL if they keep their indices */
    const bool *loses_thread_id;      /* by context of `from`; NULL if none does */
    const bool *hidden;               /* by function, or NULL: their frames and their calls are left out */

    /* May be NULL. Gives the node in `to` that stands for a frame of `from` under `parent`, or 0 to have it copied. */
    uint32_t (*replace_frame)(struct copy *copy, uint32_t parent, uint32_t frame);
};

/* Close it whether or not this succeeds. */
prof_status copy_open(struct copy *copy, prof_profile *to, const prof_profile *from);
void copy_close(struct copy *copy);

/* As they are, into a fresh profile. The heading includes the processes. */
void copy_heading(const struct copy *copy);
void copy_notes(const struct copy *copy);

/* Every metric and probe, with the samples that are marked in `kept` and only what they refer to. NULL keeps all. */
prof_status copy_samples(struct copy *copy, const bool *kept);

/* The events that are marked in `kept`, likewise. */
prof_status copy_timeline(struct copy *copy, const bool *kept);

/* Each returns the index in `to`. A node comes with its callers; for many nodes, the functions above are quicker. */
uint32_t copy_context(struct copy *copy, uint32_t context);
uint32_t copy_stack(struct copy *copy, uint32_t node);

void copy_durations(struct copy *copy, struct durations durations);

/* A new profile with only the heading, metrics and notes. NULL as from profile_create. */
prof_profile *profile_without_samples(const prof_profile *from);
