/* Finds debug files by build id: under the user's folders, in the system's, and then through debuginfod. */
#pragma once
#include "base/buffer.h"
#include "symbols/debug_info.h"

/* Start from debug_files_open. */
struct debug_files {
    struct debug_store store;
    char **folders; /* or files; ends with NULL */
    struct indexed_file *index;
    size_t index_count, index_capacity;
    bool is_indexed;
    bool has_used_folders;
};

/* It borrows `folders`. */
struct debug_files debug_files_open(char **folders);

void debug_files_close(struct debug_files *files);
