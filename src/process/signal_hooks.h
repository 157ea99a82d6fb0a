/*
 * Follows what the program does with its signal handlers, for a session that begins before they are set up. Unless
 * they say otherwise, all but the first function are signal-safe.
 */
#pragma once
#include <signal.h>
#include <stdbool.h>

#include "prof.h"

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

/* A collector that needs a signal of its own, and can move to another if the program wants that one. */
struct signal_user {
    int (*number)(void); /* 0 while it uses none */
    prof_status (*give_up)(int number);
};

/* For one user. */
void signal_hooks_set_user(const struct signal_user *user);
int signal_hooks_signal_in_use(void);

/* Not for handlers. Fails if the user can't go on without the signal. */
prof_status signal_hooks_vacate(void);
