/* The files that a command reads, and the flags that choose a part of a profile. A path of "-" is standard input. */
#pragma once
#include "cli/command.h"
#include "cli/time_range.h"
#include "model/profile.h"

extern const struct flag hide_flag, symbols_flag, metric_flag, focus_flag, thread_flag, process_flag, label_flag,
    state_flags[STATE_COUNT];
#define SELECTION_FLAGS                                                                                        \
    &metric_flag, &focus_flag, &thread_flag, &process_flag, &label_flag, &state_flags[STATE_RUNNING],          \
        &state_flags[STATE_WAITING], &state_flags[STATE_QUEUED], &from_flag, &to_flag, &slow_flag, &hide_flag, \
        &symbols_flag

/* For messages. */
const char *input_name(const char *path);

/* Free `bytes` even on failure. */
prof_status input_read(const char *path, struct buffer *bytes);

/* Whether the flags keep only some of the samples. */
bool input_is_filtered(const struct arguments *arguments);

/* --symbols: whether its folders can be read, and naming stripped code from them. A failure leaves the profile. */
prof_status input_check_symbols(const struct arguments *arguments);
prof_status input_apply_symbols(const struct arguments *arguments, prof_profile **profile);

/* The sum of the files and folders, cut down by the selection flags, with --metric as its default. NULL on failure. */
prof_status input_load(const struct arguments *arguments, char *const *paths, size_t count, prof_profile **profile);
