/*
 * A daemon closes every descriptor, the writer's too if it has one open just then, and goes on to reuse the numbers.
 * The writer would then write to a file of the program's, and close it. So such a sweep waits for the writer's step.
 */
#pragma once

/* Patches libc. */
void sweeps_watch(void);
