/* What the tests of probes share. */
#pragma once
#include "prof.h"
#include "tests/support/support.h"
#include "tests/support/work.h"

#ifdef __cplusplus
extern "C" {
#endif

#define CALLS 1000

/* Starts a session on a list of functions. */
void start_probes(const char *list, bool is_timed);

/* The rest ask about the profile that this gave last. */
const prof_profile *stop_probes(void);
uint64_t calls_of(const char *function);
uint64_t timed_calls_of(const char *function);
uint64_t longest_ns_of(const char *function);
uint64_t samples_under(const char *function, const char *caller);
void assert_written(const char *format, const char *part);

void add_count_tests(TCase *tests);
void add_hazard_tests(TCase *tests);
void add_return_tests(TCase *tests);

#ifdef __cplusplus
}
#endif
