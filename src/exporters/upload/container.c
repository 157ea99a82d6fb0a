#include "exporters/upload/container.h"

#include <inttypes.h>
#include <regex.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/io.h"

#define MAX_CGROUP_BYTES 65536

/* PROC_CGROUP_INIT_INO, which the kernel gives the host's own cgroup namespace. */
#define HOST_NAMESPACE_INODE 0xEFFFFFFBu

#define HEX "[0123456789abcdef]"
#define DOCKER_ID HEX "{64}"
#define FARGATE_ID HEX "{32}-[0123456789]{1,31}"
#define UUID_OR_GARDEN_ID HEX "{8}([-_]" HEX "{4}){4}(" HEX "{8})?"

/* An id ends a line, or names a systemd scope, below which Podman has one more step. */
#define ID_LINE "[^0123456789abcdef](" DOCKER_ID "|" FARGATE_ID "|" UUID_OR_GARDEN_ID ")(\\.scope(/[^/]+)?)? *$"

static void find_id(const char *groups, struct container *container)
{
    regex_t expression;
    regmatch_t found[2];
    if (regcomp(&expression, ID_LINE, REG_EXTENDED | REG_NEWLINE) != 0)
        return;
    if (regexec(&expression, groups, 2, found, 0) == 0)
        snprintf(container->id, sizeof container->id, "%.*s", found[1].rm_eo - found[1].rm_so, groups + found[1].rm_so);
    regfree(&expression);
}

static uint64_t inode_of(const char *root, const char *folder, const char *line)
{
    struct buffer whole = {0};
    struct stat found;
    buffer_printf(&whole, "%s%s%.*s", root, folder, (int)strcspn(line, "\n"), line);
    bool exists = !whole.failed && stat(whole.data, &found) == 0;
    buffer_free(&whole);
    return exists ? found.st_ino : 0;
}

/* A line is "number:controllers:path". Version 1 goes by the memory controller's, and version 2 names none. */
static uint64_t inode_of_cgroup(const char *root, const char *groups)
{
    static const char *const spellings[] = {":memory:", ":memory,", ",memory:", ",memory,"};
    for (size_t index = 0; index < ARRAY_LENGTH(spellings); index++) {
        const char *controller = strstr(groups, spellings[index]), *path = controller ? strstr(controller, ":/") : NULL;
        if (path)
            return inode_of(root, "/sys/fs/cgroup/memory", path + 1);
    }
    const char *path = strstr(groups, "::/");
    return path ? inode_of(root, "/sys/fs/cgroup", path + 2) : 0;
}

struct container container_find(const char *root)
{
    struct container container = {0};
    struct buffer path = {0}, groups = {0};
    buffer_printf(&path, "%s/proc/self/cgroup", root);
    if (!path.failed && read_path(path.data, MAX_CGROUP_BYTES, &groups) == 0)
        find_id(buffer_text(&groups), &container);
    buffer_free(&path);

    /* A cgroup namespace hides the id, and the agent then knows the container by its cgroup's inode. */
    uint64_t namespace = inode_of(root, "/proc/self/ns/cgroup", ""),
             inode = inode_of_cgroup(root, buffer_text(&groups));
    buffer_free(&groups);
    if (container.id[0])
        snprintf(container.entity, sizeof container.entity, "ci-%s", container.id);
    else if (namespace && namespace != HOST_NAMESPACE_INODE && inode > 2)
        snprintf(container.entity, sizeof container.entity, "in-%" PRIu64, inode);
    return container;
}
