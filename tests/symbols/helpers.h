#pragma once
#include "model/profile.h"
#include "symbols/symbols.h"
#include "tests/support/support.h"
#include "unwind/modules.h"

#define CODE_OF(function) code_at((uintptr_t)(function))
#define NO_CONTEXT ((struct raw_context){0})

void add_sink_tests(Suite *suite);
void add_file_tests(Suite *suite);
void add_find_tests(Suite *suite);
void add_range_map_tests(Suite *suite);

struct raw_sink *open_sink(prof_profile *profile);
const struct function *function_at(const prof_profile *profile, raw_node node);

/* A profile of one sample at `code`. It lasts until the next call. */
const prof_profile *profile_of(code_id code);
const struct function *function_of(code_id code);

/* Writes a built fixture to `path`. A file that is there is written over in place. */
void copy_fixture(const char *name, const char *path);

struct plugin {
    void *handle;
    code_id exported;
    code_id hidden;
};

struct plugin load_plugin(const char *fixture, const char *path);
