/*
 * The one way to write a profile before the process ends or becomes another program: exit, quick_exit, _exit, daemon,
 * exec, or a signal that the program has left at its default. Programs call all of these from signal handlers too, so
 * the thread that is leaving only asks a writer, and waits.
 */
#pragma once
#include "process/writer.h"

enum fatal_signals {
    SIGNALS_TO_TERMINATE, /* TERM, INT, HUP, QUIT and PIPE, which are delayed by at most WAIT_SHUTDOWN_NS */
    SIGNALS_OF_CRASHES,   /* SEGV, BUS, ILL, FPE, ABRT and TRAP */
};

struct exit_listener {
    struct writer *writer; /* it gets WRITER_SAVE, WRITER_FINISH and WRITER_DRAIN, each any number of times */
    enum fatal_signals signals;
    uint64_t stall_ns; /* how long the writer may use no CPU time before it is given up on */

    /* May be NULL. Whether WRITER_SAVE or WRITER_FINISH would write anything. Signal-safe. */
    bool (*has_work)(enum writer_request request);
};

/* Interposes on libc, which takes a moment: best done before a profile begins. After a failure, only exit is covered.
 */
prof_status exit_events_prepare(void);

/* Covers the exit of Go's runtime too, if the executable has one. This searches all its code. */
void exit_events_watch_go(void);

/* For the owner of the session that runs, so there is one listener at a time. A forked child has none. */
void exit_events_listen(const struct exit_listener *listener);

/* Also removes the signal handlers that a forked child has inherited. NULL stands for any listener. */
void exit_events_unlisten(const struct exit_listener *listener);

/* False in a child, until it listens itself. Signal-safe. */
bool exit_events_is_listening(const struct exit_listener *listener);

/* During exit: whether a listener has finished its profile, had none to finish, or was given up on. */
bool exit_events_were_handled(void);
