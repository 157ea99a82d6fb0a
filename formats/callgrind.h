/* Callgrind's format, for KCachegrind and callgrind_annotate. It holds every metric, with the default first. */
#pragma once
#include "base/buffer.h"

prof_status callgrind_write(const prof_profile *profile, struct buffer *out);
bool callgrind_recognises(const void *bytes, size_t size);
