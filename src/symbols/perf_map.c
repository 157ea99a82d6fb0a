#include "symbols/perf_map.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/array.h"
#include "base/io.h"
#include "base/text.h"
#include "runtime/descriptors.h"

struct perf_map_entry {
    uint64_t start;
    uint32_t size;
    uint32_t name; /* where it is in the text, which also tells the later entry */
};

/* Entries are sorted by this, and then by start. So a lookup need only try those that start a little before it. */
static int size_class(const struct perf_map_entry *entry)
{
    return 32 - __builtin_clz(entry->size);
}

static int compare_entries(const void *left_entry, const void *right_entry)
{
    const struct perf_map_entry *left = left_entry, *right = right_entry;
    if (size_class(left) != size_class(right))
        return size_class(left) - size_class(right);
    return (left->start > right->start) - (left->start < right->start);
}

/* Moves past the blanks after it too, of which there must be one. */
static bool take_number(char **text, uint64_t *number)
{
    char *start = *text;
    *number = strtoull(start, text, 16);
    size_t blanks = strspn(*text, " \t");
    bool is_number = *text != start && *start != '-' && blanks > 0;
    *text += blanks;
    return is_number;
}

/* Ends the name in place. */
static bool parse_line(const struct perf_map *map, char *line, struct perf_map_entry *entry)
{
    uint64_t size = 0;
    if (!take_number(&line, &entry->start) || !take_number(&line, &size) || size > UINT32_MAX)
        return false;
    size_t length = strlen(line);
    while (length > 0 && strchr(" \t\r", line[length - 1]))
        length--;
    line[length > PERF_MAP_NAME_MAX ? utf8_cut(line, PERF_MAP_NAME_MAX) : length] = '\0';
    entry->size = (uint32_t)size;
    entry->name = (uint32_t)(line - map->text);
    return *line != '\0';
}

int perf_map_parse(struct perf_map *map, char *text, size_t size)
{
    size_t capacity = 0;
    map->text = text;
    char *line = text + byte_order_mark_length(text);
    for (char *end; line < text + size; line = end + 1) {
        end = memchr(line, '\n', (size_t)(text + size - line)) ?: text + size;
        *end = '\0';
        struct perf_map_entry entry;
        if (!parse_line(map, line, &entry)) {
            map->malformed_lines += line[strspn(line, " \t\r")] != '\0';
        } else if (entry.size > 0) {
            if (!ARRAY_RESERVE(map->entries, capacity, map->count + 1)) {
                perf_map_free(map);
                return ENOMEM;
            }
            map->entries[map->count++] = entry;
        }
    }
    if (map->count > 0)
        qsort(map->entries, map->count, sizeof *map->entries, compare_entries);
    return 0;
}

/* Anyone can put a file, a link or a pipe at this path. */
struct reading {
    struct buffer text;
    uid_t user;
};

static int read_own_file(int descriptor, void *argument)
{
    struct reading *reading = argument;
    struct stat status;
    if (fstat(descriptor, &status) != 0)
        return errno;
    if (status.st_uid != reading->user)
        return EPERM;
    if (!S_ISREG(status.st_mode))
        return EINVAL;
    return (uint64_t)status.st_size > PERF_MAP_BYTES_MAX ? EFBIG
                                                         : read_all(descriptor, PERF_MAP_BYTES_MAX, &reading->text);
}

int perf_map_read(struct perf_map *map, const char *path, uid_t user)
{
    struct reading reading = {.user = user};
    int error = with_open_file(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK, 0, read_own_file, &reading);
    if (error == 0 && reading.text.size > 0)
        return perf_map_parse(map, reading.text.data, reading.text.size);
    buffer_free(&reading.text);
    return error;
}

/* How many entries sort no later than `key`. */
static size_t count_up_to(const struct perf_map *map, const struct perf_map_entry *key)
{
    size_t low = 0;
    for (size_t high = map->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (compare_entries(&map->entries[middle], key) <= 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const char *perf_map_find(const struct perf_map *map, uint64_t address)
{
    uint32_t latest = 0;
    for (uint64_t size = 1; size <= UINT32_MAX; size *= 2) {
        const struct perf_map_entry key = {.start = address, .size = (uint32_t)size};
        for (size_t index = count_up_to(map, &key); index-- > 0;) {
            const struct perf_map_entry *entry = &map->entries[index];
            if (size_class(entry) != size_class(&key) || address - entry->start >= 2 * size)
                break;
            if (address - entry->start < entry->size && entry->name > latest)
                latest = entry->name;
        }
    }
    return latest ? map->text + latest : NULL;
}

void perf_map_free(struct perf_map *map)
{
    free(map->text);
    free(map->entries);
    *map = (struct perf_map){0};
}
