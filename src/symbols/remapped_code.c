#include "symbols/remapped_code.h"

#include <stdlib.h>
#include <string.h>

#include "base/io.h"
#include "unwind/modules.h"

#define MAPS_SIZE_MAX ((size_t)64 << 20)

struct code_mapping {
    uint64_t start;
    uint64_t size;
    uint64_t offset;
    uint64_t device;
    uint64_t inode;
};

/* A line is "start-end permissions offset major:minor inode path". False unless it is a file's code. */
static bool parse_mapping(char *line, struct code_mapping *mapping)
{
    char *permissions = strchr(line, ' ');
    if (!permissions || strlen(permissions) < sizeof " r-xp" || permissions[3] != 'x')
        return false;
    mapping->start = strtoull(line, &line, 16);
    mapping->size = strtoull(line + 1, NULL, 16) - mapping->start;
    mapping->offset = strtoull(permissions + strlen(" r-xp"), &line, 16);
    mapping->device = strtoull(line, &line, 16) << 32;
    mapping->device |= strtoull(line + (*line == ':'), &line, 16);
    mapping->inode = strtoull(line, NULL, 10);
    return mapping->inode != 0;
}

static void read_mappings(struct buffer *mappings)
{
    struct buffer text = {0};
    char *rest = read_path("/proc/thread-self/maps", MAPS_SIZE_MAX, &text) == 0 ? text.data : NULL;
    struct code_mapping mapping;
    for (char *line; (line = strsep(&rest, "\n"));)
        if (parse_mapping(line, &mapping))
            buffer_append(mappings, &mapping, sizeof mapping);
    buffer_free(&text);
}

code_id remapped_code_original(struct remapped_code *remapped, code_id code)
{
    if (code_module(code) != MODULE_NONE)
        return code;
    if (!remapped->was_read)
        read_mappings(&remapped->mappings);
    remapped->was_read = true;

    const struct code_mapping *mappings = (const void *)remapped->mappings.data;
    size_t count = remapped->mappings.size / sizeof *mappings;
    size_t copy = 0;
    while (copy < count && code - mappings[copy].start >= mappings[copy].size)
        copy++;
    for (size_t i = 0; copy < count && i < count; i++) {
        uint64_t within = code - mappings[copy].start + mappings[copy].offset - mappings[i].offset;
        if (mappings[i].inode != mappings[copy].inode || mappings[i].device != mappings[copy].device ||
            within >= mappings[i].size)
            continue;
        code_id original = code_at(mappings[i].start + within);
        if (code_module(original) != MODULE_NONE)
            return original;
    }
    return code;
}
