/*
 * Reads /proc/self/task/TID/syscall, which says where a thread waits. A process that has changed its user may not open
 * it any more, and chroot hides it, but a descriptor from before still works. So those calls are wrapped, and open it
 * first. Only the program's table of descriptors outlasts them, so that is where these are, out of the way.
 */
#pragma once
#include "collectors/sampler/sampled_thread.h"

/* Does nothing where libc can't be patched. */
void wait_files_watch(void);

/* As task_file_read. With the registry's lock held, like the next. */
ssize_t wait_file_read(struct sampled_thread *thread, char *text, size_t size);

void wait_file_close(struct sampled_thread *thread);
