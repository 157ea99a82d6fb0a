/*
 * The small files under /proc/self/task. Signal-safe, but sets errno.
 *
 * /proc may belong to an outer pid namespace, as after unshare --pid without --mount-proc. It then knows our threads
 * by other numbers than we do.
 */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

#define TASK_PATH_SIZE 64

/* False if the thread can't be found. */
bool task_file_path(pid_t tid, const char *name, char path[TASK_PATH_SIZE]);

/* Reads the start of a thread's file as a string. Returns its length, or -1. No descriptor stays open. */
ssize_t task_file_read(pid_t tid, const char *name, char *text, size_t size);

/* The thread that an entry of /proc/self/task stands for, or 0. */
pid_t task_of_entry(const char *entry);
