#include "unwind/debug_frame.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "unwind/mapping.h"
#include "unwind/rule_cache.h"

/* Functions are far smaller than this on average, in all but the smallest modules. */
#define CODE_BYTES_PER_FDE_MAX 4096

bool debug_frame_is_needed(uint32_t module, uintptr_t bias)
{
    struct module_view view = {.layout = module_layout(module), .bias = bias};
    size_t code_bytes = 0;
    for (size_t i = 0; i < view.layout->segment_count; i++)
        code_bytes +=
            view.layout->segments[i].is_code ? view.layout->segments[i].end - view.layout->segments[i].start : 0;
    return fde_count(&view) < code_bytes / CODE_BYTES_PER_FDE_MAX;
}

bool debug_frame_is_usable(uint32_t module)
{
    const struct layout *layout = module_layout(module);
    return layout && !layout->is_go && !layout->is_vdso;
}

/* Returns how many there are. `rows` may be NULL. */
static size_t list_rows(struct frame_section section, struct cursor entries, struct fde_index_row *rows)
{
    const uintptr_t base = section.debug_frame ? entries.at : 0;
    size_t count = 0;
    uintptr_t address = 0;
    for (struct fde fde; fde_next(section, &entries, &address, &fde);) {
        /* Functions that the linker dropped keep their entries, at 0 or -1. */
        if (fde.start == 0 || fde.start > INT32_MAX || fde.end == fde.start)
            continue;
        if (rows)
            rows[count] = (struct fde_index_row){(int32_t)fde.start, (int32_t)(address - base)};
        count++;
    }
    return count;
}

static int compare_rows(const void *left, const void *right)
{
    return ((const struct fde_index_row *)left)->code - ((const struct fde_index_row *)right)->code;
}

static struct cursor cursor_over(const void *bytes, size_t size)
{
    return (struct cursor){.at = (uintptr_t)bytes, .end = (uintptr_t)bytes + size};
}

struct debug_frame *debug_frame_create(const void *bytes, size_t size)
{
    const struct module_view unrelocated = {0};
    const struct cursor entries = cursor_over(bytes, size);
    const struct frame_section section = {&unrelocated, &entries};
    size_t count = size <= DEBUG_FRAME_BYTES_MAX ? list_rows(section, entries, NULL) : 0;
    struct debug_frame *copy = count ? malloc(sizeof *copy + count * sizeof *copy->rows + size) : NULL;
    if (!copy)
        return NULL;
    copy->row_count = list_rows(section, entries, copy->rows);
    copy->section = cursor_over(memcpy(copy->rows + count, bytes, size), size);
    qsort(copy->rows, count, sizeof *copy->rows, compare_rows);
    return copy;
}

struct debug_frame *eh_frame_index_create(const struct module_view *unrelocated, uintptr_t start, size_t size)
{
    const struct frame_section section = {unrelocated, NULL};
    struct cursor segment = cursor_at(unrelocated, start);
    const struct cursor entries = cursor_take(&segment, size);
    size_t count = entries.end <= INT32_MAX ? list_rows(section, entries, NULL) : 0;
    struct debug_frame *index = count ? calloc(1, sizeof *index + count * sizeof *index->rows) : NULL;
    if (!index)
        return NULL;
    index->row_count = list_rows(section, entries, index->rows);
    qsort(index->rows, count, sizeof *index->rows, compare_rows);
    return index;
}

void debug_frame_install(uint32_t module, const void *bytes, size_t size)
{
    struct debug_frame *copy = debug_frame_create(bytes, size);
    if (!copy)
        return;
    /* Module records are in mappings, where the program's leak checker would not look for this block. */
    static const struct debug_frame *_Atomic newest;
    copy->older = atomic_exchange(&newest, copy);
    module_set_debug_frame(module, copy);
    rule_cache_forget_missing();
}
