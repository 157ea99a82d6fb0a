/* The flags that choose a part of a timeline. */
#pragma once
#include "cli/command.h"

extern const struct flag from_flag, to_flag, slow_flag;

bool has_timeline_flags(const struct arguments *arguments);

/* Replaces the profile with that part. On failure it stays as it was. */
prof_status select_from_timeline(const struct arguments *arguments, prof_profile **profile);
