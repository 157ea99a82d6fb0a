/*
 * TERM, INT, HUP, QUIT and PIPE, where the program leaves them at their default: the last profile is written, and then the
 * process dies of its signal. To the program they still appear to be at their default, since some, such as Python,
 * set a handler of their own only then.
 */
#pragma once

/* Patches libc, which takes a moment: best done before a profile begins. */
void signals_prepare(void);

void signals_catch(void);
void signals_release(void);

/* In a forked child. The handlers stay, but only kill until signals_catch. */
void signals_after_fork(void);

/* Ends the process if it has been sent one of them. For a thread that would otherwise exit or exec first. */
void signals_die_if_caught(void);
