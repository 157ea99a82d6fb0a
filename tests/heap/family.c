/*
 * Holds every way of allocating to its exact figures, or else a build that can't be hooked to a clean refusal.
 * It uses only the public interface, and not Check, so that it can be linked and run in any way.
 *
 * usage: family PLUGIN
 */
#include <dlfcn.h>
#include <errno.h>
#include <inttypes.h>
#include <malloc.h>
#include <prof.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/heap/operators.h"
#include "tests/support/work.h"

/* clang links a sanitizer's malloc into the executable. */
#if defined(IS_STATIC)
#define REFUSAL "without -static"
#elif defined(HAS_OWN_MALLOC) || (defined(__clang__) && IS_SANITIZED)
#define REFUSAL "The executable has its own"
#else
#define REFUSAL NULL
#endif

#ifdef HAS_OWN_MALLOC
void *__libc_malloc(size_t size);

void *malloc(size_t size)
{
    return __libc_malloc(size);
}
#endif

#define REQUIRE(condition) require(condition, #condition, __LINE__)

static void require(bool holds, const char *condition, int line)
{
    if (holds)
        return;
    fprintf(stderr, "line %d: %s does not hold. The last error: %s\n", line, condition, prof_last_error());
    exit(EXIT_FAILURE);
}

const char *__asan_default_options(void)
{
    return "detect_leaks=0:allocator_may_return_null=1";
}

const char *__tsan_default_options(void)
{
    return "allocator_may_return_null=1";
}

static void *volatile block, *volatile old_block, *volatile old_resized;
static volatile size_t too_much = PTRDIFF_MAX;
static void *(*const volatile allocator_in_table)(size_t) = malloc;

static KEPT void by_malloc(void)
{
    free(block = malloc(100));
    free(block = malloc(0)); /* NOLINT(clang-analyzer-optin.portability.UnixAPI) */
    block = malloc(7);
}

static KEPT void by_calloc(void)
{
    free(block = calloc(10, 30));
}

static KEPT void by_realloc(void)
{
    block = realloc(NULL, 10);
    block = realloc(block, 100000);
    block = reallocarray(block, 4, 5);
}

static KEPT void by_alignment(void)
{
    void *aligned = NULL;
    REQUIRE(posix_memalign(&aligned, 64, 1) == 0);
    free(aligned);
    free(block = aligned_alloc(64, 128));
    free(block = memalign(64, 1000));
    block = valloc(10000);
}

static KEPT void by_libc(void)
{
    free(block = strdup("four"));
    block = strndup("several", 2);
}

static KEPT void by_pointer(void)
{
    free(block = allocator_in_table(40));
}

static KEPT void by_failing(void)
{
    block = malloc(50);
    REQUIRE(!malloc(too_much) && !calloc(too_much, 1) && !realloc(block, too_much));
}

static KEPT void with_old_blocks(void)
{
    free(old_block);
    old_resized = realloc(old_resized, 2000);
}

static const struct way {
    const char *name;
    void (*run)(void);
    uint64_t figures[4]; /* bytes and blocks, allocated and live */
} ways[] = {
    {"by_malloc", by_malloc, {107, 3, 7, 1}},
    {"by_calloc", by_calloc, {300, 1, 0, 0}},
    {"by_realloc", by_realloc, {100030, 3, 20, 1}},
    {"by_alignment", by_alignment, {11129, 4, 10000, 1}},
    {"by_libc", by_libc, {8, 2, 3, 1}},
    {"by_pointer", by_pointer, {40, 1, 0, 0}},
    {"by_failing", by_failing, {50, 1, 50, 1}},
    {"with_old_blocks", with_old_blocks, {2000, 1, 2000, 1}},
    {"by_new", by_new, {768, 12, 0, 0}},
    {"by_new_kept", by_new_kept, {300, 1, 300, 1}},
    {"by_vector", by_vector, {1000, 1, 0, 0}},
};

static prof_profile *profile;

static void start(uint64_t interval)
{
    REQUIRE(prof_start(&PROF_OPTIONS(.collect = PROF_COLLECT_TIME | PROF_COLLECT_HEAP | PROF_COLLECT_LOCKS,
                                     .heap_interval = interval, .result = &profile)) == PROF_OK);
}

static uint64_t total(const char *function, prof_metric metric)
{
    uint64_t value = 0;
    REQUIRE(prof_profile_total(profile, function, metric, &value) == PROF_OK);
    return value;
}

static void expect_figures(const char *function, const uint64_t figures[4])
{
    for (int index = 0; index < 4; index++) {
        uint64_t found = total(function, (prof_metric)(PROF_METRIC_ALLOC_BYTES + index));
        if (found != figures[index])
            fprintf(stderr, "%s: figure %d is %" PRIu64 ", not %" PRIu64 "\n", function ? function : "the whole", index,
                    found, figures[index]);
        REQUIRE(found == figures[index]);
    }
}

static void check_exact_figures(void)
{
    const struct way *end = ways + sizeof ways / sizeof *ways;
    old_block = malloc(1000);
    old_resized = malloc(1000);
    start(1);
    for (const struct way *way = ways; way < end; way++)
        way->run();
    REQUIRE(prof_stop() == PROF_OK);

    uint64_t whole[4] = {0}, own = 0;
    for (const struct way *way = ways; way < end; way++) {
        expect_figures(way->name, way->figures);
        for (int index = 0; index < 4; index++)
            whole[index] += way->figures[index];
    }
    expect_figures(NULL, whole);
    REQUIRE(prof_profile_self(profile, "by_new", PROF_METRIC_ALLOC_COUNT, &own) == PROF_OK && own == 12);
    prof_profile_free(profile);
}

/* Nearly 5,000 samples, so that a tenth is seven standard deviations. */
static void check_estimates(void)
{
    const uint64_t rounds = 5000;
    start(1000);
    for (uint64_t round = 0; round < rounds; round++) {
        by_new();
        by_calloc();
        by_pointer();
    }
    REQUIRE(prof_stop() == PROF_OK);
    uint64_t percent = 100 * total(NULL, PROF_METRIC_ALLOC_BYTES) / (rounds * (768 + 300 + 40));
    REQUIRE(percent >= 90 && percent <= 110 && total(NULL, PROF_METRIC_LIVE_BYTES) == 0);
    prof_profile_free(profile);
}

static void check_plugin(const char *path)
{
#ifndef IS_STATIC
    start(1);
    void *plugin = dlopen(path, RTLD_NOW);
    REQUIRE(plugin != NULL);
    ((void (*)(void))dlsym(plugin, "plugin_works"))();
    REQUIRE(dlclose(plugin) == 0 && prof_stop() == PROF_OK);
    expect_figures("plugin_loads", (uint64_t[]){11, 1, 0, 0});
    expect_figures("plugin_works", (uint64_t[]){1000, 1, 1000, 1});
    prof_profile_free(profile);
#endif
    (void)path;
}

static KEPT void times_out(void)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&mutex);
    REQUIRE(pthread_mutex_timedlock(&mutex, &(struct timespec){.tv_sec = 1}) == ETIMEDOUT);
    pthread_mutex_unlock(&mutex);
}

static void check_locks(void)
{
    start(1);
    times_out();
    REQUIRE(prof_stop() == PROF_OK && total("times_out", PROF_METRIC_LOCK_COUNT) == 1);
    prof_profile_free(profile);
}

static void remember(prof_log_level level, const char *message, void *log)
{
    (void)level;
    strncat(log, message, 500);
}

static void check_refusal(const char *reason)
{
    static char log[8192], report[8192];
    prof_set_logger(remember, log);
    REQUIRE(prof_start(&PROF_OPTIONS(.collect = PROF_COLLECT_HEAP, .result = &profile)) == PROF_ERR_UNAVAILABLE);
    REQUIRE(strstr(prof_last_error(), reason) && !prof_is_running());

    log[0] = '\0';
    start(1);
    by_malloc();
    REQUIRE(prof_stop() == PROF_OK && prof_profile_total(profile, NULL, PROF_METRIC_TIME, &(uint64_t){0}) == PROF_OK);
    REQUIRE(strstr(log, "The heap collector was left out") && strstr(log, reason));
    REQUIRE(prof_profile_total(profile, NULL, PROF_METRIC_ALLOC_BYTES, &(uint64_t){0}) == PROF_ERR_UNAVAILABLE);

    FILE *file = tmpfile();
    REQUIRE(file && dup2(fileno(file), STDOUT_FILENO) >= 0 && prof_profile_write(profile, "-", "text") == PROF_OK);
    REQUIRE(pread(STDOUT_FILENO, report, sizeof report - 1, 0) > 0 && strstr(report, "heap collector was left out"));
    prof_profile_free(profile);
#ifdef HAS_OWN_MALLOC
    check_locks();
#else
    REQUIRE(strstr(log, "The locks collector was left out"));
#endif
}

/* The profiler's thread must not keep the process alive, though a static libc hides its count of threads. */
static void end_main_thread_in_session(void)
{
    if (IS_SANITIZED) {
        fputs("SKIPPED end_main_thread_in_session: a sanitizer may have a thread of its own\n", stderr);
        return;
    }
    REQUIRE(prof_start(&PROF_OPTIONS(.clock = PROF_CLOCK_WALL, .result = &profile)) == PROF_OK);
    pthread_exit(NULL);
}

int main(int count, char **arguments)
{
    const char *refusal = REFUSAL;
    REQUIRE(count == 2);
    if (refusal) {
        check_refusal(refusal);
        end_main_thread_in_session();
    } else {
        check_exact_figures();
        check_estimates();
        check_plugin(arguments[1]);
        check_locks();
    }
    return EXIT_SUCCESS;
}
