/* What only the page of a diff holds: the member "diff" of its data, which page/noise.js describes. */
#pragma once
#include "base/buffer.h"
#include "model/diff.h"

void html_write_noise(const struct diff *diff, bool all, struct buffer *out);
