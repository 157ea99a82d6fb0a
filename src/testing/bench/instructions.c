/* Counts each benchmark's instructions. All of this runs under callgrind, and starts every benchmark alike. */
#include <alloca.h>
#include <errno.h>
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/single_threaded.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/io.h"
#include "testing/bench/callgrind.h"
#include "testing/bench/loop.h"
#include "testing/bench/suite.h"

#define LARGEST_DUMP ((size_t)1 << 30)
#define ALIGNMENT ((uintptr_t)4096) /* string routines take other paths near the end of a page */

/* In memory that a child shares with its parent. */
struct outcome {
    uint64_t iterations, items, bytes;
    bool has_ended, used_other_threads;
    char failure[1024];
};

struct counted_loop {
    struct loop loop; /* first */
    struct outcome *outcome;
    int dumps;
};

/* Several, for costs that come now and then. The steps are coarse, so that two versions rarely get different ones. */
static uint64_t choose_iterations(uint64_t instructions)
{
    return instructions < 10000 ? 100 : instructions < 1000000 ? 10 : 1;
}

/* The first iteration only warms up, and shows how many are affordable. */
static bool plan_next_step(struct loop *loop)
{
    struct counted_loop *self = (struct counted_loop *)loop;
    CALLGRIND_DUMP_STATS;
    if (self->outcome->iterations)
        return false;
    loop->step.iterations = self->outcome->iterations = choose_iterations(callgrind_last_total(self->dumps));
    if (ftruncate(self->dumps, 0) != 0)
        benchmark_fail(loop->benchmark, "Can't clear callgrind's counts: %m");
    return true;
}

/* What malloc does depends on the chunks that are free, so this uses them up for good, and goes to a new page. */
static void pin_heap(void)
{
    enum {
        CACHED_SIZES = 64,
        CACHED_CHUNKS = 16,
        SMALLEST = 24,
        GRAIN = 16,
        MOST_CHUNKS = 1 << 20
    };
    static void *volatile kept;
    for (size_t i = 0; i < CACHED_SIZES * CACHED_CHUNKS; i++)
        kept = malloc(SMALLEST + i % CACHED_SIZES * GRAIN);
    for (size_t i = 0; i < MOST_CHUNKS; i++) {
        struct mallinfo2 heap = mallinfo2();
        if (heap.fordblks <= heap.keepcost)
            break;
        for (size_t chunk = 0; chunk <= (heap.fordblks - heap.keepcost) / (SMALLEST + sizeof(size_t)); chunk++, i++)
            kept = malloc(SMALLEST);
    }
    kept = malloc(SMALLEST);
    kept = malloc(2 * ALIGNMENT - (uintptr_t)kept % ALIGNMENT);
    malloc_trim(0);
}

/* The stack begins under the arguments and the environment, whose size differs from place to place. */
__attribute__((noinline)) static void call_with_aligned_stack(void (*function)(void))
{
    char *padding = alloca((uintptr_t)__builtin_frame_address(0) % ALIGNMENT + 1);
    function();
    __asm__ volatile("" : : "r"(padding) : "memory");
}

static uint64_t cpu_ns_of_other_threads(void)
{
    return clock_ns(CLOCK_PROCESS_CPUTIME_ID) - clock_ns(CLOCK_THREAD_CPUTIME_ID) + NS_PER_S;
}

static void run_counted(struct benchmark *benchmark, int dumps, struct outcome *outcome)
{
    struct counted_loop self = {
        {benchmark, .step = {.kind = PASS_COUNTED, .iterations = 1}, .plan_next_step = plan_next_step}, outcome, dumps};
    pin_heap();
    uint64_t others_ns = cpu_ns_of_other_threads();
    loop_enter(&self.loop);
    call_with_aligned_stack(benchmark->definition->function);
    loop_leave(&self.loop);
    outcome->used_other_threads = !__libc_single_threaded && cpu_ns_of_other_threads() > others_ns + NS_PER_MS / 10;
    outcome->items = benchmark->items;
    outcome->bytes = benchmark->bytes;
    snprintf(outcome->failure, sizeof outcome->failure, "%s", buffer_text(&benchmark->failure));
    outcome->has_ended = true;
}

/* In a child, so that no benchmark changes another's count. A child would lack any threads that main has started. */
static void run_isolated(struct benchmark *benchmark, int dumps, struct outcome *outcome)
{
    fflush(NULL);
    pid_t child = __libc_single_threaded ? fork() : -1;
    if (child <= 0)
        run_counted(benchmark, dumps, outcome);
    if (child == 0) {
        fflush(NULL);
        _exit(EXIT_SUCCESS);
    }
    int ending = 0;
    if (child > 0)
        TEMP_FAILURE_RETRY(waitpid(child, &ending, 0));
    if (WIFSIGNALED(ending))
        benchmark_fail(benchmark, "It was killed by a signal: %s%s", strsignal(WTERMSIG(ending)),
                       WTERMSIG(ending) == SIGILL ? ". Valgrind lacks AVX-512, so build without -march=native" : "");
    else if (!outcome->has_ended)
        benchmark_fail(benchmark, "It ended the program");
    else if (*outcome->failure)
        benchmark_fail(benchmark, "%s", outcome->failure);
}

static prof_status read_dumps(int dumps, prof_profile **profile)
{
    struct buffer text = {0};
    int error = lseek(dumps, 0, SEEK_SET) < 0 ? errno : read_all(dumps, LARGEST_DUMP, &text);
    *profile = profile_create();
    prof_status status = error        ? fail_errno(PROF_ERR_IO, error, "Can't read callgrind's counts")
                         : !text.size ? fail(PROF_ERR_IO, "Callgrind wrote no counts")
                         : *profile   ? callgrind_parse(text.data, *profile)
                                      : PROF_ERR_NOMEM;
    buffer_free(&text);
    return status;
}

static void count(struct benchmark *benchmark, int dumps, struct outcome *outcome)
{
    *outcome = (struct outcome){0};
    run_isolated(benchmark, dumps, outcome);
    if (!benchmark->failed && read_dumps(dumps, &benchmark->profile) != PROF_OK)
        benchmark_fail(benchmark, "%s", prof_last_error());
    if (benchmark->failed)
        return;
    benchmark->items = outcome->items;
    benchmark->bytes = outcome->bytes;
    if (outcome->used_other_threads)
        benchmark_warn(benchmark, "Other threads worked too, and only the benchmark's own is counted");
    benchmark_conclude_counts(benchmark, outcome->iterations);
}

prof_status suite_count_instructions(struct suite *suite)
{
    int dumps;
    prof_status status = callgrind_enter(&dumps);
    if (status != PROF_OK)
        return status;
    struct outcome *outcome = mmap(NULL, sizeof *outcome, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (outcome == MAP_FAILED)
        return fail_no_memory();
    for (size_t i = 0; i < suite->count; i++)
        count(&suite->benchmarks[i], dumps, outcome);
    munmap(outcome, sizeof *outcome);
    return PROF_OK;
}
