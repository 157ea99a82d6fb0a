/* Whole reads and writes on descriptors. Each returns 0 or an errno value, and leaves the last error alone. */
#pragma once
#include <stddef.h>

#include "base/buffer.h"

/* Raises neither SIGPIPE nor SIGXFSZ, which would kill the program. */
int write_all(int descriptor, const void *data, size_t size);

/* Appends to `out` until the end of the input. EFBIG once more than `limit` bytes have come. */
int read_all(int descriptor, size_t limit, struct buffer *out);
int read_path(const char *path, size_t limit, struct buffer *out);

/* Whether it is a terminal that understands escape sequences. */
bool is_capable_terminal(int descriptor);
