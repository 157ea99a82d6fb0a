/*
 * The source text that a page holds: the lines around those with a cost, in the most expensive functions.
 *
 * A profile from elsewhere can name any path, and its page may be passed on. So only regular files named like source
 * code are read, through links too, and a set-user-id program reads none.
 */
#pragma once
#include "base/buffer.h"
#include "model/profile.h"

/* Appends an item for each file to an open JSON array. A file that can't be read is left out. */
prof_status sources_write(const prof_profile *profile, struct buffer *out);
