/* The command's process. Whoever started `prof run` can signal it, stop it and wait for it as if it were the command.
 */
#pragma once
#include <sys/types.h>

#include "cli/command.h"

struct child {
    pid_t pid;
    int status; /* from waitpid, once it has ended */
    bool was_asked_to_stop;
    pid_t witness;
    int witness_socket;
};

/* Blocks every signal, and closes every descriptor but standard error and `kept`, which the command doesn't get. */
prof_status child_start(const char *path, char *const *words, int kept, struct child *child);

/* Passes signals on for up to a second. True once the command has ended. */
bool child_await(struct child *child);

/* Dies of the command's signal, or else returns its exit status. */
int child_pass_on_ending(const struct child *child);
