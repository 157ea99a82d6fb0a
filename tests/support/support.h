/* What every Check program shares. The program defines test_suite; main is here. */
#pragma once
#include <check.h>
#include <stdbool.h>

/* Check keeps this old name for ck_abort_msg, and base/error.h has its own. */
#undef fail

#ifdef __cplusplus
extern "C" {
#endif

Suite *test_suite(void);

/* A case whose tests each run in an empty folder of their own, with no PROF_ variable set. */
TCase *add_case(Suite *suite, const char *name);

/* The same, but root first becomes nobody. */
TCase *add_ordinary_user_case(Suite *suite, const char *name);

/* Ends the running test as skipped if the condition holds. CI fails unless .ci/expected-skips has the reason. */
void skip_if(bool condition, const char *reason);

/* The same, but the test goes on without one part: `if (!skip_part_if(...)) ck_assert(...)`. Returns the condition. */
bool skip_part_if(bool condition, const char *reason);

#define NO_PERF_EVENTS "this machine refuses perf events"

/* Check's macros add every test through this. It skips those that $TESTS_TO_SKIP lists, with spaces between. */
void add_or_skip(TCase *tests, const TTest *test, int signal_number, int exit_value, int first, int end);
#define _tcase_add_test add_or_skip // NOLINT(bugprone-reserved-identifier)

/* The caller frees the text. Fails the test if the file can't be read. */
char *read_file(const char *path);
void write_file(const char *path, const char *text);
bool file_exists(const char *path);

#define ck_assert_contains(text, part) ck_assert_contains_at(text, part, __FILE__, __LINE__)
void ck_assert_contains_at(const char *text, const char *part, const char *file, int line);

#ifdef __cplusplus
}
#endif
