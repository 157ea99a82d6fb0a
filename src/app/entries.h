/*
 * A process has one profiler, even if a program with libprof.a in it also has libprof.so loaded, as under `prof run`.
 *
 * In the static library, each public function is a stub (stubs.c) that jumps through a table. At start-up that table is
 * overwritten with the shared library's, if there is one, and the static copy is then never used. A jump leaves the
 * caller's return address and stack pointer as they were, which scopes, labels and the compiler's hooks depend on.
 */
#pragma once
#include <stddef.h>

/* Only ever append: the two libraries may be of different releases. */
/* clang-format off */
#define EACH_ENTRY(FUNCTION, HOOK)                                                                                    \
    HOOK(__cyg_profile_func_enter) HOOK(__cyg_profile_func_exit)                                                      \
    FUNCTION(prof_options_set) FUNCTION(prof_start) FUNCTION(prof_stop) FUNCTION(prof_discard) FUNCTION(prof_pause)   \
    FUNCTION(prof_resume) FUNCTION(prof_flush) FUNCTION(prof_call) FUNCTION(prof_is_running) FUNCTION(prof_app_start) \
    FUNCTION(prof_app_stop) FUNCTION(prof_is_enabled) FUNCTION(prof_last_error) FUNCTION(prof_set_logger)             \
    FUNCTION(prof_profile_total) FUNCTION(prof_profile_self) FUNCTION(prof_profile_write) FUNCTION(prof_profile_free) \
    FUNCTION(prof_scope_begin_) FUNCTION(prof_scope_end_) FUNCTION(prof_label_begin_) FUNCTION(prof_label_end_)       \
    FUNCTION(prof_budget_le) FUNCTION(prof_budget_percent_le) FUNCTION(prof_fixture_add_) FUNCTION(prof_bench_main)   \
    FUNCTION(prof_bench_size) FUNCTION(prof_bench_set_items) FUNCTION(prof_bench_set_bytes) FUNCTION(prof_bench_fail) \
    FUNCTION(prof_bench_register_) FUNCTION(prof_bench_begin_) FUNCTION(prof_bench_next_) FUNCTION(prof_bench_open_)  \
    FUNCTION(prof_bench_close_) FUNCTION(prof_bench_pause_) FUNCTION(prof_bench_resume_)                              \
    FUNCTION(prof_zone_begin_) FUNCTION(prof_zone_end_)
/* clang-format on */

#define ENTRY_INDEX(name) ENTRY_##name,
enum {
    ENTRY_MARK,
    EACH_ENTRY(ENTRY_INDEX, ENTRY_INDEX) ENTRY_COUNT
};

extern void *prof_entry_table_[ENTRY_COUNT];

/* What the shared library exports for static copies. */
struct shared_entries {
    size_t count;
    void *const *table;
    const int *labels_wanted;
};

extern const struct shared_entries prof_shared_entries_ __attribute__((weak, visibility("default")));
