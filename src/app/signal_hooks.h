/*
 * An app-wide session begins before the program has set up its signals, and so follows what it does with them.
 *
 * Our handler stands in for the default of TERM, INT, HUP, QUIT and PIPE. To the program they still appear to be at
 * their default, since some, such as Python, set a handler of their own only then. And the sampler moves out of the
 * way of a program that takes its signal. All but the first function are signal-safe.
 */
#pragma once
#include <stdbool.h>

/* Patches libc, which takes a moment: best done before a profile begins. */
void signal_hooks_prepare(void);

void signal_hooks_watch(void);
void signal_hooks_release(void);

/* False in a child, which has the handlers but no writer, until signal_hooks_watch. */
bool signal_hooks_are_watched(void);

bool signal_hooks_program_handles(int number);

/* The true default, with no stand-in. */
void signal_hooks_set_default(int number);
