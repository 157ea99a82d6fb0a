/* What the tracer's tests share. They are built with hooks themselves, and these helpers without. */
#pragma once
#include <prof.h>

#include "model/profile.h"
#include "tests/support/support.h"
#include "tests/support/work.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Where the session of the running test puts its result. It is freed after the test. */
extern prof_profile *profile;

TCase *add_traced_case(Suite *suite, const char *name);

/* Traces an expression into `profile`, unless the options give another mode. */
#define TRACE(expression, ...) (start_tracing(PROF_OPTIONS(__VA_ARGS__)), (void)(expression), stop_tracing())
void start_tracing(prof_options options);
void stop_tracing(void);

/* A path is a run of callers and callees, such as "parse;next_token". It need not begin at the root. */
uint64_t self_at(const char *path, prof_metric metric);
uint64_t total_at(const char *path, prof_metric metric);
uint64_t calls_at(const char *path);
uint64_t time_at(const char *path); /* with its callees */

uint64_t sum_of(prof_metric metric);
const char *name_of(size_t node);
uint64_t value_of(size_t sample, prof_metric metric);
bool has_note(const char *part);

/* With room for a machine that is busy with other work. */
#define assert_time(found, truth) assert_time_at(found, truth, #found, __FILE__, __LINE__)
void assert_time_at(uint64_t found, uint64_t truth, const char *what, const char *file, int line);

/* These run with each compiler at each level. */
void add_jump_tests(Suite *suite);
void add_exception_tests(Suite *suite);
void add_stack_tests(Suite *suite);
void add_shape_tests(Suite *suite);
void add_random_tests(Suite *suite);

void add_time_tests(Suite *suite);
void add_span_tests(Suite *suite);
void add_option_tests(Suite *suite);
void add_session_tests(Suite *suite);

#ifdef __cplusplus
}
#endif
