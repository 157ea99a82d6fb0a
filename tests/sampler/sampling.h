/* What the sampler's tests share. */
#pragma once
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "runtime/clock.h"
#include "tests/support/sessions.h"
#include "tests/support/support.h"
#include "tests/support/work.h"

/* Each adds its tests to a case. All run twice: as whoever runs the suite, and as an ordinary user. */
void add_accuracy_tests(TCase *tests);
void add_thread_tests(TCase *tests);
void add_wall_tests(TCase *tests);
void add_signal_tests(TCase *tests);
void add_process_tests(TCase *tests);
void add_limit_tests(TCase *tests);
void add_ring_tests(TCase *tests);

void add_stack_tests(TCase *tests);
void add_mask_tests(TCase *tests);
void add_estimate_tests(TCase *tests);
void add_lockstep_tests(TCase *tests);

/* For loop tests, with `_i` up to ENGINES. Where perf events are refused the first is a timer too, and main says so. */
#define ENGINES 3
#define THREAD_ENGINES 2
extern const prof_engine engines[ENGINES];
bool has_perf_events(void);

/* Starts an in-memory sampling session with these options. */
#define START(...) start_sampling(PROF_OPTIONS(__VA_ARGS__))
void start_sampling(prof_options options);

/* 0 for a function that the profile does not have. */
uint64_t time_in(const prof_profile *profile, const char *function);
uint64_t samples_in(const prof_profile *profile, const char *function);

/* The time of the stacks that hold both. */
uint64_t time_in_both(const prof_profile *profile, const char *outer, const char *inner);
uint64_t time_of_thread(const prof_profile *profile, const char *name);

/*
 * `found` is within so many hundredths of `whole` of `truth`. Make the work long enough for that to be 12 ms or more:
 * one stray sample weighs a tick, and a virtual machine may count a stall of several milliseconds as CPU time.
 */
#define assert_near(found, truth, whole, points) assert_near_at(#found, found, truth, whole, points, __LINE__)
void assert_near_at(const char *what, uint64_t found, uint64_t truth, uint64_t whole, double points, int line);

size_t count_entries(const char *folder);

/* So do the threads that the caller starts from now on. */
void stay_on_this_cpu(void);

/* From now on, the call gets this seccomp action. */
void filter_system_call(uint32_t number, uint32_t action);
#define filter_perf_events(action) filter_system_call(SYS_perf_event_open, action)

/* Compute for about this long, and return the CPU time that it took. */
uint64_t first_job(uint64_t us);
uint64_t second_job(uint64_t us);
