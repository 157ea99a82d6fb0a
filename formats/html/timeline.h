/* The timeline and its slow blocks, as the JSON that page/events.js describes. */
#pragma once
#include "base/buffer.h"
#include "model/profile.h"

/* Adds the member "timeline" to an open object, if there are events. They are thinned to take at most `room` bytes. */
prof_status timeline_write_json(const prof_profile *profile, size_t room, struct buffer *out);
