/*
 * Where an app-wide session's profiles go: private files, a rotating series of them, or a server. One thread at a time
 * uses an output, with its profiler_depth raised and on a large stack. Nothing here calls into session/.
 */
#pragma once
#include "options/settings.h"

struct app_output;

/*
 * Checks all that can be checked, resolves relative paths, and copies what it needs. Without an `output` the name is
 * <program>.%p.pb.gz. With `is_child`, names hold the pid. It starts no thread. `*opened` is NULL on failure.
 */
prof_status app_output_open(const struct settings *settings, bool is_child, struct app_output **opened);

/*
 * Whether another process of this user could open the files. It creates nothing. Of a relative path it checks only the
 * form, since that process has a working folder of its own.
 */
prof_status app_output_rehearse(const struct settings *settings);

/* A period's profile, or the last one. It never waits for a server. */
prof_status app_output_deliver(struct app_output *output, const prof_profile *profile);

/* What a flush has so far, which the next profile repeats and so replaces. It is never uploaded. */
prof_status app_output_deliver_draft(struct app_output *output, const prof_profile *profile);

/* Whether the profiles go to a descriptor of the program's, such as standard output. */
bool app_output_is_descriptor(const struct app_output *output);

/* Whether a file can still be written. It tries, since no other call knows of Landlock. */
prof_status app_output_check(const struct app_output *output);

/* By `deadline_ns`, on CLOCK_MONOTONIC, every profile so far has been sent or is on disk. */
void app_output_settle(struct app_output *output, uint64_t deadline_ns);

/* Waits for pending uploads, and frees. Accepts NULL. */
void app_output_close(struct app_output *output, uint64_t deadline_ns);

/*
 * In a forked child, wherever the parent's threads were: it becomes the child's, with the same folder and server, and
 * none of the parent's profiles. It can't fail, and takes no lock. Call it before any other use, closing too.
 */
void app_output_after_fork(struct app_output *output);
