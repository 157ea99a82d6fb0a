/* Whole reads and writes on descriptors. Each returns 0 or an errno value, and leaves the last error alone. */
#pragma once
#include <stddef.h>
#include <string.h>
#include <time.h>

#include "base/buffer.h"

/* Raises neither SIGPIPE nor SIGXFSZ, which would kill the program. */
int write_all(int descriptor, const void *data, size_t size);

/* Appends to `out` until the end of the input. EFBIG once more than `limit` bytes have come. */
int read_all(int descriptor, size_t limit, struct buffer *out);
int read_path(const char *path, size_t limit, struct buffer *out);
int read_path_with(const char *path, int open_flags, size_t limit, struct buffer *out);

/* Append the names in a folder to a struct buffer, each with its zero byte. */
int read_all_names(int descriptor, void *names);
int read_folder(const char *path, struct buffer *names);

#define FOR_EACH_NAME(name, names) for (const char *(name) = buffer_text(names); *(name); (name) += strlen(name) + 1)

/* gmtime_r, whose first call opens the time zone's file. */
struct tm *utc_of(const time_t *time, struct tm *utc);

/* Whether it is a terminal that understands escape sequences. */
bool is_capable_terminal(int descriptor);
