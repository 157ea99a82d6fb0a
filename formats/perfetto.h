/* The timeline as a trace for Perfetto. */
#pragma once
#include "base/buffer.h"

/* PROF_ERR_UNAVAILABLE if the profile has no timeline. */
prof_status perfetto_write(const prof_profile *profile, struct buffer *out);
bool perfetto_recognises(const void *bytes, size_t size);
