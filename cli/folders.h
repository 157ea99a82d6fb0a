/* Folders of profiles, as operands. */
#pragma once
#include "base/buffer.h"

bool is_folder(const char *path);

/*
 * Appends the paths of the profiles under a folder, each with its zero byte, in the order of their names. Those are the
 * files with the extension of a format that can be read; of one profile in several formats, the pprof file. It warns
 * of the others, unless they are hidden or repeat one of these. A folder without any is an error.
 */
prof_status folder_list_profiles(const char *folder, struct buffer *paths);
