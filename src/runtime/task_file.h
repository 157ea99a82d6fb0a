/* The small files under /proc/self/task. Signal-safe, but sets errno. */
#pragma once
#include <stddef.h>
#include <sys/types.h>

/* Reads the start of a thread's file as a string. Returns its length, or -1. No descriptor stays open. */
ssize_t task_file_read(pid_t tid, const char *name, char *text, size_t size);
