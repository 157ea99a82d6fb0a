#include "symbols/jit_names.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/buffer.h"
#include "model/notes.h"

static void explain(struct buffer *note, const char *path, int error, size_t malformed_lines)
{
    if (error == EPERM)
        buffer_printf(note, "%s belongs to another user, so it was not read.", path);
    else if (error == EFBIG)
        buffer_printf(note, "%s is larger than %zu MiB, so it was not read.", path, PERF_MAP_BYTES_MAX >> 20);
    else if (error == ELOOP || error == EINVAL)
        buffer_printf(note, "%s is not a regular file, so it was not read.", path);
    else if (error != 0)
        buffer_printf(note, "%s can't be read: %s.", path, strerror(error));
    else
        buffer_printf(note, "%s has lines that are not a start, a size and a name: %zu of them.", path,
                      malformed_lines);
    buffer_append_text(note, " Generated code without a name shows as " JIT_NAME ".");
}

static void read_map(struct jit_names *names, prof_profile *profile)
{
    struct perf_map *map = &names->map;
    char whole[96];
    const char *root = names->pid ? names->root : "", *path = whole + strlen(root);
    snprintf(whole, sizeof whole, "%s/tmp/perf-%d.map", root, names->pid ? names->pid : getpid());
    int error = perf_map_read(map, whole, names->pid ? names->user : geteuid());
    /* The JIT may be in the middle of writing the last line. */
    if (error == ENOENT || (error == 0 && map->malformed_lines <= 1))
        return;
    struct buffer note = {0};
    explain(&note, path, error, map->malformed_lines);
    profile_note_on(profile, NOTE_NAMES, note.failed ? "" : buffer_text(&note));
    buffer_free(&note);
}

const char *jit_name(struct jit_names *names, prof_profile *profile, uint64_t address)
{
    if (!names->was_read)
        read_map(names, profile);
    names->was_read = true;
    return perf_map_find(&names->map, address) ?: JIT_NAME;
}
