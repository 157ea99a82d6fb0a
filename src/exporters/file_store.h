/*
 * Writes bytes to the file at a path, which is absolute or "-". Each failure names the path, the user and the folder.
 */
#pragma once
#include "base/buffer.h"
#include "exporters/file.h"

/* Creates a folder and its parents, as needed. */
prof_status file_store_make_folder(const char *path);

/* Whether file_store_make_folder could create one that is missing. */
prof_status file_store_check_new_folder(const char *path);

/* Whether file_store could work. A stream is a device, pipe or open descriptor: it is written, not replaced. */
prof_status file_store_check(const char *path, enum file_policy policy, bool *is_stream);

prof_status file_store(const char *path, enum file_policy policy, const struct buffer *bytes);

/* Creates a private file. If the path exists already, it only sets `*is_taken`. */
prof_status file_store_new(const char *path, const struct buffer *bytes, bool *is_taken);

/* Points the symbolic link at `path` to `target`, in one step. It replaces only a link. */
prof_status file_store_link(const char *path, const char *target);

/*
 * Stores in the temporary folder what could not go to `path`, and adds the place to the last error. `*rescue` is
 * NULL at first, and then the file to use again, which the caller frees.
 */
void file_store_rescue(const char *path, const struct buffer *bytes, char **rescue);

/* Writes and removes a file beside `path`. */
prof_status file_store_try_folder(const char *path);
