#include "exporters/upload/container.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/io.h"
#include "base/text.h"

#define MAX_CGROUP_BYTES 65536

/* PROC_CGROUP_INIT_INO, which the kernel gives the host's own cgroup namespace. */
#define HOST_NAMESPACE_INODE 0xEFFFFFFBu

/* A line ends in 64 hex digits, as Docker's and containerd's do, or in 32 and a number, as Fargate's does. */
static void find_id(const char *groups, struct container *container)
{
    for (const char *at = groups; *at && !container->id[0];) {
        size_t digits = strspn(at, "0123456789abcdef"), length = digits;
        if (digits == 32 && at[digits] == '-')
            length += 1 + strspn(at + digits + 1, "0123456789");
        bool ends_line = at[length] == '\n' || starts_with(at + length, ".scope\n");
        if (ends_line && (digits == 64 || length > digits) && length < sizeof container->id)
            memcpy(container->id, at, length);
        at += digits ? digits : 1;
    }
}

static uint64_t inode_of(const char *root, const char *path)
{
    struct buffer whole = {0};
    struct stat found;
    buffer_printf(&whole, "%s%s", root, path);
    bool exists = !whole.failed && stat(whole.data, &found) == 0;
    buffer_free(&whole);
    return exists ? found.st_ino : 0;
}

struct container container_find(const char *root)
{
    struct container container = {0};
    struct buffer path = {0}, groups = {0};
    buffer_printf(&path, "%s/proc/self/cgroup", root);
    if (!path.failed && read_path(path.data, MAX_CGROUP_BYTES, &groups) == 0)
        find_id(buffer_text(&groups), &container);
    buffer_free(&path);
    buffer_free(&groups);

    /* A cgroup namespace hides the id, and the agent then knows the container by its cgroup's inode. */
    uint64_t namespace = inode_of(root, "/proc/self/ns/cgroup"), inode = inode_of(root, "/sys/fs/cgroup");
    if (container.id[0])
        snprintf(container.entity, sizeof container.entity, "ci-%s", container.id);
    else if (namespace && namespace != HOST_NAMESPACE_INODE && inode > 2)
        snprintf(container.entity, sizeof container.entity, "in-%" PRIu64, inode);
    return container;
}
