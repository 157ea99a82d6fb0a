/*
 * libprof for tests: budgets on what code may spend, and benchmarks.
 *
 * The rules of prof.h hold here too. Names that end in an underscore are private.
 */
#ifndef PROF_TEST_H
#define PROF_TEST_H

#include "prof.h"

/* ==== Budgets ==== */

/*
 *     prof_profile *profile;
 *     PROFILE_CALL(NULL, sort(items, 1000), .result = &profile, .mode = PROF_MODE_COUNT);
 *     ck_assert_prof_le(profile, "compare", PROF_METRIC_CALLS, 20000);
 *     prof_profile_free(profile);
 *
 * The macros of this section need <check.h> where they are used. Other frameworks call the two functions.
 */

#ifdef __cplusplus
extern "C" {
#endif

/* The library is not linked with Check, so the fixture's macro hands over what it needs. */
struct TCase;
typedef void prof_add_fixture_(struct TCase *tcase, void (*setup)(void), void (*teardown)(void));
typedef const char *prof_test_name_(void);

#ifndef PROF_DISABLE

#pragma GCC visibility push(default)

/*
 * Checks that `function`, including what it calls, spent at most `limit`. NULL means the whole profile. Check's own
 * work is not counted. Sampled time exceeds the limit only if its whole 99% confidence interval does.
 *
 * Returns PROF_ERR_OVER_BUDGET if it spent more, or another error if the profile can't tell. Nothing is logged:
 * prof_last_error() shows the stacks that spent the most, or says why the budget can't be checked.
 */
prof_status prof_budget_le(const prof_profile *profile, const char *function, prof_metric metric, uint64_t limit)
    __attribute__((warn_unused_result));

/* The same for a function's share of the whole profile. `percent` is at least 0, and less than 100. */
prof_status prof_budget_percent_le(const prof_profile *profile, const char *function, prof_metric metric,
                                   double percent) __attribute__((warn_unused_result));

void prof_fixture_add_(struct TCase *tcase, const prof_options *options, prof_add_fixture_ *add_checked,
                       prof_add_fixture_ *add_unchecked, prof_test_name_ *test_name);

#pragma GCC visibility pop

#else /* PROF_DISABLE: with nothing measured, no budget holds */

/* clang-format off */
PROF_INLINE_ prof_status prof_budget_le(PROF_UNUSED_ const prof_profile *profile, PROF_UNUSED_ const char *function,
                                        PROF_UNUSED_ prof_metric metric, PROF_UNUSED_ uint64_t limit)
{ return PROF_ERR_UNAVAILABLE; }
PROF_INLINE_ prof_status prof_budget_percent_le(PROF_UNUSED_ const prof_profile *profile,
                                                PROF_UNUSED_ const char *function, PROF_UNUSED_ prof_metric metric,
                                                PROF_UNUSED_ double percent) { return PROF_ERR_UNAVAILABLE; }
PROF_INLINE_ void prof_fixture_add_(PROF_UNUSED_ struct TCase *tcase, PROF_UNUSED_ const prof_options *options,
                                    PROF_UNUSED_ prof_add_fixture_ *add_checked,
                                    PROF_UNUSED_ prof_add_fixture_ *add_unchecked,
                                    PROF_UNUSED_ prof_test_name_ *test_name) {}
/* clang-format on */

#endif /* PROF_DISABLE */

/* C++ can't take the address of PROF_OPTIONS. */
PROF_INLINE_ void prof_fixture_pass_(struct TCase *tcase, prof_options options, prof_add_fixture_ *add_checked,
                                     prof_add_fixture_ *add_unchecked, prof_test_name_ *test_name)
{
    prof_fixture_add_(tcase, &options, add_checked, add_unchecked, test_name);
}

#ifdef __cplusplus
}
#endif

#define ck_assert_prof_le(profile, function, metric, limit) \
    PROF_ASSERT_(prof_budget_le(profile, function, metric, limit))

#define ck_assert_prof_percent_le(profile, function, metric, percent) \
    PROF_ASSERT_(prof_budget_percent_le(profile, function, metric, percent))

/* These two need .collect = PROF_COLLECT_HEAP and .heap_interval = 1. A leak is a block that outlives the session. */
#define ck_assert_prof_no_allocs(profile) ck_assert_prof_le(profile, NULL, PROF_METRIC_ALLOC_COUNT, 0)
#define ck_assert_prof_no_leaks(profile) ck_assert_prof_le(profile, NULL, PROF_METRIC_LIVE_COUNT, 0)

/*
 * PROFILE_TCASE(tcase, options...) adds a fixture that profiles each test into <test name>.prof, however the test
 * ends. A name's later runs, as in a loop test, go to <test name>.2.prof and so on. It pauses during any session that
 * the test starts. Add it after the case's other checked fixtures, to leave their work out.
 */
#define PROFILE_TCASE(...) PROF_TCASE_(__VA_ARGS__, )

#define PROF_TCASE_(tcase, ...)                                                                                   \
    prof_fixture_pass_(tcase, PROF_OPTIONS_(__VA_ARGS__), tcase_add_checked_fixture, tcase_add_unchecked_fixture, \
                       tcase_name)

/* Check gives up on a message of 4 KiB. */
#define PROF_ASSERT_(budget)                            \
    do {                                                \
        if ((budget) != PROF_OK)                        \
            ck_abort_msg("%.3500s", prof_last_error()); \
        mark_point();                                   \
    } while (0)

/* ==== Benchmarks ==== */

/*
 *     PROF_BENCH(sort, 100, 10000)
 *     {
 *         size_t count = prof_bench_size();
 *         int *items = malloc(count * sizeof *items);
 *         PROF_BENCH_LOOP {
 *             PROF_BENCH_UNTIMED { shuffle(items, count); }
 *             PROF_KEEP(sort(items, count));
 *         }
 *         free(items);
 *     }
 *
 *     PROF_BENCH_MAIN()
 *
 * Benchmarks need no Check. Their macros and functions act on the benchmark that the calling thread is running.
 */

/*
 * PROF_BENCH(name, sizes...) { ... } defines a benchmark, or one for each size, in any file of the program. The block
 * runs once for each repetition, and must run one loop to its end. Code outside the loop is not timed.
 */
#define PROF_BENCH(...) PROF_BENCH_(__VA_ARGS__, )

/* PROF_BENCH_LOOP { ... } repeats its body as often as the measurement needs. Leaving it early is a failure. */
#define PROF_BENCH_LOOP PROF_BENCH_LOOP_(PROF_NAME_(left, __COUNTER__))

/*
 * PROF_BENCH_LOOP_INTO(&stats) { ... } is a loop that works in any function, such as a test. It runs all of its
 * repetitions in about a quarter of a second, and fills a prof_bench_stats. Its warnings and failures go to the logger.
 */
#define PROF_BENCH_LOOP_INTO(stats) PROF_BENCH_LOOP_INTO_(stats, __COUNTER__, PROF_NAME_(left, __COUNTER__))

/* PROF_BENCH_UNTIMED { ... } in a loop is left out of the times, the allocations and the profile. */
#define PROF_BENCH_UNTIMED PROF_BENCH_UNTIMED_(PROF_NAME_(once, __COUNTER__))

/*
 * PROF_KEEP(expression) makes the compiler compute the value, which may be void, and assume that memory was read and
 * changed. After PROF_KEEP(&input), it no longer knows the value of `input`.
 */
#define PROF_KEEP(...) PROF_KEEP_((__VA_ARGS__))

/* Defines main. */
#define PROF_BENCH_MAIN()                   \
    int main(int argc, char **argv)         \
    {                                       \
        return prof_bench_main(argc, argv); \
    }

/* A figure that could not be measured is NaN, so no <, <= or == holds for it. Later releases only add fields. */
typedef struct prof_bench_stats {
    size_t size;        /* set by the loop: sizeof(prof_bench_stats) as the caller was compiled */
    double wall_ns;     /* for one iteration: the median of the repetitions */
    double wall_low_ns; /* the median's 95% confidence interval; NaN with fewer than 6 repetitions */
    double wall_high_ns;
    double cpu_ns;      /* the calling thread's CPU time for one iteration */
    double allocations; /* for one iteration, in all threads */
    double allocated_bytes;
    uint64_t iterations; /* how many were timed, in all repetitions together */
    uint32_t repetitions;
    uint32_t outliers;   /* repetitions far from the median; counted, not dropped */
    prof_status status;  /* PROF_OK only if the loop ran to its end */
    bool optimised_away; /* the body took no longer than an empty one */
    bool noisy;          /* the machine was too busy for the times to be trusted */
    double peak_bytes;   /* the most that the loop's own blocks held at once */
} prof_bench_stats;

/* What PROF_BENCH registers. */
typedef struct prof_bench_definition_ {
    size_t size;
    const char *name;
    const char *file;
    size_t line;
    void (*function)(void);
    const size_t *sizes;
    size_t size_count;
    struct prof_bench_definition_ *next;
    const char *compiler;
} prof_bench_definition_;

#ifndef PROF_DISABLE

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/*
 * Runs the benchmarks as the flags say, for a program that has its own main. Returns the exit status: 0, 1 if a
 * benchmark failed, or 2 for bad use.
 */
int prof_bench_main(int argc, char **argv);

/* Which of the sizes in PROF_BENCH is being measured. A benchmark without sizes fails if it calls this. */
size_t prof_bench_size(void);

/* Says how much one iteration handles, so that the report can show a rate. */
void prof_bench_set_items(uint64_t count);
void prof_bench_set_bytes(uint64_t count);

/* Fails the benchmark, as when its input is missing. Its loop ends soon, or is skipped. The reason is copied. */
void prof_bench_fail(const char *reason);

void prof_bench_register_(prof_bench_definition_ *definition);
uint64_t prof_bench_begin_(void); /* these two say how many iterations to run next; 0 at the end */
uint64_t prof_bench_next_(void);
uint64_t prof_bench_open_(prof_bench_stats *stats, size_t size, const char *file, int line);
void prof_bench_close_(const uint64_t *token);
void prof_bench_pause_(void);
void prof_bench_resume_(void);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#else /* PROF_DISABLE: a loop runs its body once, and a benchmark program says that it was skipped. */

#include <stdio.h>

/* clang-format off */
PROF_INLINE_ int prof_bench_main(PROF_UNUSED_ int argc, PROF_UNUSED_ char **argv)
{
    fputs("prof: The benchmarks were compiled out with PROF_DISABLE\n", stderr);
    return 77;
}
PROF_INLINE_ size_t prof_bench_size(void) { return 0; }
PROF_INLINE_ void prof_bench_set_items(PROF_UNUSED_ uint64_t count) {}
PROF_INLINE_ void prof_bench_set_bytes(PROF_UNUSED_ uint64_t count) {}
PROF_INLINE_ void prof_bench_fail(PROF_UNUSED_ const char *reason) {}
PROF_INLINE_ void prof_bench_register_(PROF_UNUSED_ prof_bench_definition_ *definition) {}
PROF_INLINE_ uint64_t prof_bench_begin_(void) { return 1; }
PROF_INLINE_ uint64_t prof_bench_next_(void) { return 0; }
PROF_INLINE_ uint64_t prof_bench_open_(prof_bench_stats *stats, size_t size, PROF_UNUSED_ const char *file,
                                       PROF_UNUSED_ int line)
{
    const double none = __builtin_nan("");
    const prof_bench_stats unmeasured = {size, none, none, none, none, none, none, 0, 0, 0, PROF_ERR_UNAVAILABLE, false,
                                         false, none};
    *stats = unmeasured;
    return 0;
}
PROF_INLINE_ void prof_bench_close_(PROF_UNUSED_ const uint64_t *token) {}
PROF_INLINE_ void prof_bench_pause_(void) {}
PROF_INLINE_ void prof_bench_resume_(void) {}
/* clang-format on */

#endif /* PROF_DISABLE */

/* A constructor, unlike a section of our own, survives --gc-sections and LTO. The first size is a placeholder. */
#define PROF_BENCH_(name, ...)                                                                          \
    static void prof_benchmark_##name(void);                                                            \
    PROF_NO_TRACE __attribute__((constructor)) static void prof_register_##name##_(void)                \
    {                                                                                                   \
        static const size_t prof_sizes_[] = {0, __VA_ARGS__};                                           \
        static prof_bench_definition_ prof_definition_ = {sizeof prof_definition_,                      \
                                                          #name,                                        \
                                                          __FILE__,                                     \
                                                          __LINE__,                                     \
                                                          prof_benchmark_##name,                        \
                                                          prof_sizes_ + 1,                              \
                                                          sizeof prof_sizes_ / sizeof *prof_sizes_ - 1, \
                                                          &prof_definition_,                            \
                                                          __VERSION__};                                 \
        prof_bench_register_(&prof_definition_);                                                        \
    }                                                                                                   \
    static void prof_benchmark_##name(void)

/*
 * The outer loop asks the library for a batch, and the inner one counts it down in a register. Only a loop this simple
 * compiles to a bare subtraction and branch. If iterations remain after it, the body used `break`.
 */
/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names being declared */
#define PROF_BENCH_BATCHES_(left, ...)                                                                          \
    for (uint64_t __VA_ARGS__ left = prof_bench_begin_(); left != 0; left = left == 0 ? prof_bench_next_() : 0) \
        for (; left != 0; left--)
#define PROF_BENCH_LOOP_(left) PROF_BENCH_BATCHES_(left, )
#define PROF_BENCH_LOOP_INTO_(stats, id, left)                                                      \
    PROF_BENCH_BATCHES_(left,                                                                       \
                        PROF_NAME_(token, id) __attribute__((cleanup(prof_bench_close_), unused)) = \
                            prof_bench_open_(stats, sizeof(prof_bench_stats), __FILE__, __LINE__), )
#define PROF_BENCH_UNTIMED_(once) for (int once = (prof_bench_pause_(), 1); once; once = (prof_bench_resume_(), 0))
/* NOLINTEND(bugprone-macro-parentheses) */

#ifndef __cplusplus

/* A void expression becomes 0. The comma makes a plain value of a bit-field. */
#define PROF_KEEP_(value)                                                                                              \
    __extension__({                                                                                                    \
        __auto_type prof_kept_ = __builtin_choose_expr(__builtin_types_compatible_p(__typeof__((void)0, value), void), \
                                                       ((void)(value), 0), ((void)0, value));                          \
        __asm__ volatile("" : : "r,m"(prof_kept_) : "memory");                                                         \
    })

#else

extern "C++" {
/* A comma takes any value with its temporaries still alive, and the built-in one takes void. */
struct prof_keeper_ {
    PROF_NO_TRACE __attribute__((always_inline)) ~prof_keeper_()
    {
        __asm__ volatile("" : : : "memory");
    }
};

template <typename Value> PROF_INLINE_ void operator,(const Value &value, const prof_keeper_ &)
{
    if (__is_class(Value) || __is_union(Value) || sizeof(Value) > sizeof(void *))
        __asm__ volatile("" : : "r"(__builtin_addressof(value)) : "memory");
    else
        __asm__ volatile("" : : "r,m"(value) : "memory");
}
}

#define PROF_KEEP_(value) static_cast<void>((value, prof_keeper_()))

#endif

#endif /* PROF_TEST_H */
