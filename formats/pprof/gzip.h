/* The gzip wrapping of a pprof file. */
#pragma once
#include "base/buffer.h"

bool gzip_recognises(const uint8_t *data, size_t size);

/* Both append to `out`. */
prof_status gzip_pack(const void *data, size_t size, struct buffer *out);
prof_status gzip_unpack(const uint8_t *data, size_t size, size_t limit, struct buffer *out);
