#include "process/own_table.h"

#include <dirent.h>
#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

#include "runtime/descriptors.h"

/* Copies would hold the program's pipes and locks open. Without /proc, every possible number is tried. */
static void close_copies(void)
{
    close(STDIN_FILENO); /* so that there is room for the listing */
    DIR *listing = opendir("/proc/thread-self/fd");
    for (long descriptor = listing ? 0 : sysconf(_SC_OPEN_MAX); descriptor-- > 0;)
        close((int)descriptor);
    if (!listing)
        return;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        int descriptor = (int)strtol(entry->d_name, NULL, 10);
        if (descriptor != dirfd(listing))
            close(descriptor);
    }
    closedir(listing);
}

struct creation {
    void (*create)(enum first_table table, void *argument);
    void *argument;
    pid_t caller;
};

static void create_in_copy(void *argument)
{
    const struct creation *creation = argument;
    creation->create(gettid() == creation->caller ? TABLE_OF_PROGRAM : TABLE_COPIED, creation->argument);
}

/* A container that refuses close_range may well refuse unshare too. But a thread shares its creator's table. */
void own_table_start_thread(void (*create)(enum first_table table, void *argument), void *argument)
{
    if (descriptors_are_private())
        create(TABLE_OF_OURS, argument);
    else if (close_range(~0u, ~0u, 0) == 0)
        create(TABLE_OF_PROGRAM, argument);
    else
        in_private_table(create_in_copy, &(struct creation){create, argument, gettid()});
}

bool own_table_create(enum first_table table)
{
    if (close_range(0, ~0u, CLOSE_RANGE_UNSHARE) != 0) {
        if (table != TABLE_COPIED && unshare(CLONE_FILES) != 0)
            return table == TABLE_OF_OURS;
        close_copies();
    }
    /* A library's stray message for descriptor 2 must not find a profile or a socket there. */
    for (int descriptor = 0; descriptor <= STDERR_FILENO; descriptor++)
        open("/dev/null", O_RDWR | O_CLOEXEC);
    return true;
}
