/* The command's process. Whoever started `prof run` can signal it, stop it and wait for it as if it were the command.
 */
#pragma once
#include <sys/types.h>

#include "cli/command.h"

struct child {
    char *const *words;
    pid_t pid;
    int gate;                         /* it waits to execute until this is closed */
    uint64_t began_ns, began_unix_ns; /* the second is on the clock that stamps files */

    /* Once it has ended. The CPU time includes that of the descendants that were waited for. */
    int status; /* from waitpid */
    uint64_t elapsed_ns, cpu_ns;

    bool was_asked_to_stop;
    pid_t witness;
    int witness_socket;
};

/*
 * Forks, blocks every signal, and closes every descriptor of ours but the `kept`. The child then waits to be released
 * or abandoned.
 */
prof_status child_start(const char *path, char *const *words, const int *kept, size_t kept_count, struct child *child);
void child_release(struct child *child);
void child_abandon(struct child *child);

/* Passes signals on for up to that long. True once the command has ended. */
bool child_await(struct child *child, uint64_t most_ns);

/* Dies of the command's signal, or else returns its exit status. */
int child_pass_on_ending(const struct child *child);
