/*
 * The profiler keeps its files out of the program's table of descriptors. There, even a moment is too long: our file
 * takes the number that the program's open should get, its dup2 or close pulls the file from under us, and our close
 * drops its record locks on the same file.
 *
 * So our threads have tables of their own, and a thread of the program's borrows one for as long as a file is open.
 */
#pragma once
#include <stdbool.h>
#include <sys/types.h>

/*
 * Calls `work` with a private table, which is gone afterwards. It has the caller's stack, errno and thread-local
 * variables, but another thread id, and signals wait meanwhile, so it should be brief. Where no thread can be started,
 * it runs in the program's table. Signal-safe.
 */
void in_private_table(void (*work)(void *argument), void *argument);

/* Opens a file with a private table, calls `use`, and closes. Like `use`, it returns 0 or an errno value. */
int with_open_file(const char *path, int flags, mode_t mode, int (*use)(int descriptor, void *argument),
                   void *argument);

/* Calls `work` where descriptors are the program's. If the caller's are not, that is on another thread. */
void in_program_table(void (*work)(void *argument), void *argument);

/* For a thread of ours that has just been given a private table: says how it reaches the program's. */
typedef void (*descriptor_relay)(void (*work)(void *argument), void *argument);
void descriptors_set_relay(descriptor_relay relay);

/* Whether the caller is such a thread. */
bool descriptors_are_private(void);
