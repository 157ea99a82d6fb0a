/* Credentials and namespaces belong to each thread. This keeps those of our threads in step with the program's. */
#pragma once

/* From now on, our threads are parked around the calls that change them. Does nothing where libc can't be interposed.
 */
void privileges_watch(void);

/* Drops the capabilities that the main thread no longer has: it may have used a raw system call. */
void privileges_follow_main_thread(void);
