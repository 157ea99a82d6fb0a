/* The profile as one page that works offline. It embeds source lines from this machine: see sources.h. */
#pragma once
#include "base/buffer.h"
#include "model/diff.h"

prof_status html_write(const prof_profile *profile, struct buffer *out);

/* What changed clearly, or with `all` every difference. It embeds no source. */
prof_status html_write_diff(const struct diff *diff, bool all, struct buffer *out);
