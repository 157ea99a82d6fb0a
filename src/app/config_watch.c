#include "app/config_watch.h"

#include <dirent.h>
#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "base/fnv.h"
#include "options/config.h"

/* A file that changed this recently may be half saved, or change again without getting a new time. */
#define REST_NS (50 * NS_PER_MS)

struct look {
    uint64_t state;
    bool is_restless;
};

/* False if there is nothing at `path`. */
static bool look_at(const char *path, struct look *look)
{
    struct stat file = {0};
    int error = stat(path, &file) == 0 ? 0 : errno;
    uint64_t changed_ns = timespec_ns(file.st_ctim), now_ns = clock_ns(CLOCK_REALTIME);
    uint64_t facts[] = {(uint64_t)error, file.st_dev, file.st_ino, (uint64_t)file.st_size, changed_ns};
    look->state = hash_bytes(look->state, facts, sizeof facts) | 1;
    look->is_restless |= changed_ns < now_ns + REST_NS && now_ns < changed_ns + REST_NS;
    return error == 0;
}

static bool list_drop_ins(const char *folder, struct buffer *paths)
{
    buffer_free(paths);
    DIR *listing = opendir(folder);
    if (!listing)
        return false;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        if (config_is_drop_in(entry)) {
            buffer_printf(paths, "%s/%s", folder, entry->d_name);
            buffer_append_char(paths, '\0');
        }
    }
    closedir(listing);
    return !paths->failed;
}

static void look_at_drop_ins(struct config_watch *watch, const char *folder, struct look *look)
{
    if (!look_at(folder, look) || look->is_restless)
        return;
    if (look->state != watch->listed)
        watch->listed = list_drop_ins(folder, &watch->drop_ins) ? look->state : 0;
    for (size_t at = 0; watch->listed && at < watch->drop_ins.size; at += strlen(watch->drop_ins.data + at) + 1)
        look_at(watch->drop_ins.data + at, look);
}

bool config_watch_sees_edit(struct config_watch *watch, const char *path)
{
    struct buffer folder = {0};
    buffer_printf(&folder, "%s" DROP_IN_FOLDER_SUFFIX, path);
    struct look look = {.is_restless = folder.failed};
    look_at_drop_ins(watch, buffer_text(&folder), &look);
    look_at(path, &look);
    buffer_free(&folder);
    if (look.is_restless || look.state == watch->seen)
        return false;
    watch->seen = look.state;
    return true;
}

void config_watch_free(struct config_watch *watch)
{
    buffer_free(&watch->drop_ins);
    *watch = (struct config_watch){0};
}
