/* The ways in which a process ends, or becomes another program. Each has the writer finish the profile first. */
#pragma once
#include <stdbool.h>

/* Patches libc, which takes a moment: best done before a profile begins. */
void exit_hooks_prepare(void);

/* While an app-wide session runs in this process. With `counts_waits`, it records more than CPU time. */
void exit_hooks_catch(bool counts_waits);
void exit_hooks_release(void);

void exit_hooks_after_fork(void);
