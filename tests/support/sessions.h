/* Sessions in memory, and questions to their profiles. Nothing here allocates while a session runs: ck_assert does. */
#pragma once
#include <pthread.h>
#include <sys/types.h>

#include "model/profile.h"

void start_session(prof_options options);

/* The profile lasts until the next stop. */
const prof_profile *stop_session(void);

/* These need internal_dep. Each profile lasts until the next of its kind. */
void start_periods(prof_options options);
const prof_profile *cut_period(void); /* what is new since the last cut, as an app-wide profile has it */
const prof_profile *load_profile(const char *path);

/* Samples that match everything that is set. */
struct selection {
    const char *function, *also; /* on the stack */
    const char *thread;
    unsigned states;                /* a bit for each run_state; 0 for all */
    struct label label, also_label; /* a NULL value asks that the key be absent */
};

#define EVERYTHING .function = NULL

/* COST(profile, ALLOC_BYTES, .function = "parse") */
#define COST(profile, metric, ...) cost_of(profile, PROF_METRIC_##metric, (struct selection){__VA_ARGS__})
uint64_t cost_of(const prof_profile *profile, prof_metric id, struct selection selection);

bool is_exact(const prof_profile *profile, prof_metric id);
bool has_note(const prof_profile *profile, const char *part);

pthread_t start_thread(void *(*function)(void *), void *argument);
void assert_child_succeeds(pid_t child);

/* `found` is within so many hundredths of `truth`. */
#define assert_within(found, truth, percent) \
    ck_assert_double_eq_tol((double)(found), (double)(truth), (double)(truth) * (percent) / 100)
