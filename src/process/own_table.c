#include "process/own_table.h"

#include <dirent.h>
#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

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

bool own_table_create(void)
{
    if (close_range(0, ~0u, CLOSE_RANGE_UNSHARE) != 0) {
        if (unshare(CLONE_FILES) != 0)
            return false;
        close_copies();
    }
    /* A library's stray message for descriptor 2 must not find a profile or a socket there. */
    for (int descriptor = 0; descriptor <= STDERR_FILENO; descriptor++)
        open("/dev/null", O_RDWR | O_CLOEXEC);
    return true;
}
