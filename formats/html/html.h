/* The profile as one page that works offline. It embeds source lines from this machine: see sources.h. */
#pragma once
#include "base/buffer.h"
#include "model/profile.h"

prof_status html_write(const prof_profile *profile, struct buffer *out);

/* What changed, in the default metric of `after`. It fails where diff_build does, and embeds no source. */
prof_status html_write_diff(const prof_profile *before, const prof_profile *after, struct buffer *out);
