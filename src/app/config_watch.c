#include "app/config_watch.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/io.h"
#include "options/config.h"
#include "runtime/random.h"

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
    for (size_t index = 0; index < ARRAY_LENGTH(facts); index++)
        look->state = mix_bits(look->state ^ facts[index]) | 1;
    look->is_restless |= changed_ns < now_ns + REST_NS && now_ns < changed_ns + REST_NS;
    return error == 0;
}

static bool list_drop_ins(const char *folder, struct buffer *paths)
{
    buffer_free(paths);
    struct buffer names = {0};
    bool was_read = read_folder(folder, &names) == 0;
    FOR_EACH_NAME(name, &names) {
        if (config_is_drop_in(name)) {
            buffer_printf(paths, "%s/%s", folder, name);
            buffer_append_char(paths, '\0');
        }
    }
    buffer_free(&names);
    return was_read && !paths->failed;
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
