/* Death by a signal that the program has left at its default: the last profile is written first. */
#pragma once
#include <signal.h>

/* The handler. It wakes the writer, waits at most 5 s, and ends the process with the same signal. */
void signals_handle(int number, siginfo_t *info, void *context);

/* Ends the process if it has been sent such a signal. For a thread that would otherwise exit or exec first. */
void signals_die_if_caught(void);

void signals_after_fork(void);
