/*
 * Runs a scenario again and again, each time in a new process and with another call failing.
 *
 * By default a call fails once for each stack that it is made from, going by the innermost few frames. With
 * SWEEP=all in the environment, every call fails in turn: once alone, and once together with all that follow it.
 */
#pragma once
#include "prof.h"
#include "tests/faults/inject.h"

/* A file named so stands for a pipe or terminal, where a write can't be taken back. */
#define STREAM_SUFFIX ".stream"

struct scenario {
    void (*prepare)(void); /* before the faults, in an empty folder; may be NULL */
    void (*run)(void);
    bool (*is_right)(void); /* after the faults: whether the result is all that it should be. It frees the result. */
};

/* For `run`: passes a status on, and takes a failure as the library's admission that the result may be incomplete. */
prof_status observe(prof_status status);

/* The same for an admission of another form. */
void observe_admission(void);

/* For `is_right`: a note is such an admission too, unless it is there without faults. */
void observe_notes(const prof_profile *profile);

/* For either: ends the trial as a failure. */
_Noreturn void sweep_reject(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Call before the first test, so that all tests know which stacks have had their turn. */
void sweep_prepare(void);

/*
 * Fails the test unless each trial gives the right result or admits that it didn't, leaves no torn or temporary file,
 * no session and no leak, and then works when it is run again.
 */
void sweep(const struct scenario *scenario);

/* The same with a heap that is full at one size after another. */
void sweep_full_heap(const struct scenario *scenario);

/* For testing the checks: the trial in which the first call fails must be rejected with this in its complaint. */
void sweep_expect_rejection(const struct scenario *scenario, const char *complaint);

/* Whether a call of this function has failed in any trial so far. */
bool sweep_has_failed(const char *call);
