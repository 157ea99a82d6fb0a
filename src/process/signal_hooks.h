/*
 * Follows what the program does with its signal handlers, for a session that begins before they are set up. All but
 * the first function are signal-safe.
 */
#pragma once
#include <signal.h>
#include <stdbool.h>

/* Interposes on libc, which takes a moment: best done before a profile begins. */
void signal_hooks_prepare(void);

/*
 * Puts `handler` in the place of these signals' default, now and whenever the program sets that again. They still
 * appear to be at their default, since some programs, such as Python, set a handler only then. `signals` is static and
 * ends with 0; it replaces the list before it, and may be NULL.
 */
void signal_hooks_replace_defaults(const int *signals, void (*handler)(int, siginfo_t *, void *));

/* `added` runs before the program changes a signal's handler. If it returns false, the change is left out. */
void signal_hooks_listen(bool (*added)(int number, sighandler_t handler));

bool signal_hooks_program_handles(int number);

/* The true default, and not our handler. */
void signal_hooks_set_default(int number);
