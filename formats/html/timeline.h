/* The timeline and its slow blocks, as the JSON that page/events.js describes. */
#pragma once
#include "base/buffer.h"
#include "formats/html/excerpt.h"

/* Adds the member "timeline" to an open object, if there are events. */
void html_write_timeline(const struct excerpt *excerpt, struct buffer *out);
