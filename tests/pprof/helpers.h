/* What the tests of pprof share. Each function fails the test if it can't do its job. */
#pragma once
#include "formats/pprof/pprof.h"
#include "tests/support/support.h"

void add_round_trip_tests(Suite *suite);
void add_foreign_tests(Suite *suite);
void add_merging_tests(Suite *suite);
void add_damage_tests(Suite *suite);

/* All that a profile says, as text that doesn't depend on the order of its tables. The caller frees it. */
char *dump(const prof_profile *profile);
void assert_dump_contains(const prof_profile *profile, const char *part);

prof_profile *read_bytes(const struct buffer *bytes);
prof_profile *write_and_read(const prof_profile *profile, struct pprof_options options);

/* Frees the bytes. */
void assert_refused(struct buffer *bytes, const char *message);

/* A file of samples/. */
struct buffer stored_bytes(const char *name);

/* A bare pprof message with one sample type, cpu/nanoseconds, and the function "work" at location 1. Add samples. */
struct buffer begin_message(void);

/* The index of the first string that is added to it. */
#define FIRST_FREE_STRING 4

void put_string(struct buffer *message, const char *text);
void put_location(struct buffer *message, uint64_t id, size_t line_count);
void put_sample(struct buffer *message, const uint64_t *ids, size_t depth, uint64_t value);
