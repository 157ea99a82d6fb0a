/*
 * The copy of its profile that a page carries, for `prof` to read back: a pprof file in base64, in an element that the
 * browser passes over. So reading does not depend on what the page shows, or on how its own data is laid out.
 */
#pragma once
#include "base/buffer.h"
#include "model/profile.h"

#define STORED_PROFILE_TAG "<script id=\"pprof\" type=\"application/octet-stream\">"

/* Appends the element, without its end tag. It is empty if `profile` is NULL, as for a diff. */
prof_status stored_profile_write(const prof_profile *profile, struct buffer *out);
