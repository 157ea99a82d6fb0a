/*
 * What one sample costs. Spins on the clock 30 frames deep, and prints the median of the gaps that signals leave,
 * in nanoseconds; then the share of the run that all short gaps and other threads took, with and without the start and
 * the stop.
 *
 * usage: interrupts CONTENDER SECONDS
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <prof.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "runtime/clock.h"

#define DEPTH 30
#define MAX_GAPS 100000

/* Shorter is the loop itself, and longer is another process. */
#define SHORTEST_GAP_NS 700
#define LONGEST_GAP_NS (300 * NS_PER_US)

/* A signal's frame lands in this stretch below the stack pointer, or at the top of the alternate stack. */
#define TRIPWIRE_BELOW 768
#define TRIPWIRE_WORDS 2048

static uint64_t signal_gaps[MAX_GAPS], all_gaps_ns;
static size_t signal_count;
static char *alternate_top;

/* Tells a contender's interrupts from the machine's own, and sets the tripwire again. */
static inline __attribute__((always_inline)) bool signal_came(void)
{
    char *top = alternate_top ? alternate_top : (char *)__builtin_frame_address(0) - TRIPWIRE_BELOW;
    volatile uint64_t *wire = (uint64_t *)top - TRIPWIRE_WORDS;
    bool came = false;
    for (size_t index = 0; index < TRIPWIRE_WORDS; index += 8) {
        if (wire[index] != UINT64_MAX - 1) {
            wire[index] = UINT64_MAX - 1;
            came = true;
        }
    }
    return came;
}

__attribute__((noinline)) static void spin(int depth, uint64_t duration_ns)
{
    if (depth > 1) {
        spin(depth - 1, duration_ns);
        __asm__ volatile("");
        return;
    }
    signal_came();
    for (uint64_t last = clock_ns(CLOCK_MONOTONIC), end = last + duration_ns; last < end;) {
        uint64_t now = clock_ns(CLOCK_MONOTONIC), gap = now - last;
        last = now;
        if (gap < SHORTEST_GAP_NS)
            continue;
        bool is_contenders = signal_came();
        all_gaps_ns += gap <= LONGEST_GAP_NS ? gap : 0;
        if (is_contenders && gap <= LONGEST_GAP_NS && signal_count < MAX_GAPS)
            signal_gaps[signal_count++] = gap;
        last = clock_ns(CLOCK_MONOTONIC);
    }
}

static void do_nothing(int number)
{
    (void)number;
}

static bool start_empty_timer(void)
{
    timer_t timer;
    struct itimerspec every_tick = {timespec_of(NS_PER_MS), timespec_of(NS_PER_MS)};
    signal(SIGPROF, do_nothing);
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGPROF};
    return timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &timer) == 0 &&
           timer_settime(timer, 0, &every_tick, NULL) == 0;
}

static bool start_empty_perf(void)
{
    struct perf_event_attr attributes = {.size = sizeof attributes,
                                         .type = PERF_TYPE_SOFTWARE,
                                         .config = PERF_COUNT_SW_TASK_CLOCK,
                                         .sample_period = NS_PER_MS,
                                         .exclude_kernel = 1};
    signal(SIGPROF, do_nothing);
    int event = (int)syscall(SYS_perf_event_open, &attributes, 0, -1, -1, 0);
    return event >= 0 && fcntl(event, F_SETOWN_EX, &(struct f_owner_ex){F_OWNER_TID, gettid()}) == 0 &&
           fcntl(event, F_SETSIG, SIGPROF) == 0 && fcntl(event, F_SETFL, O_ASYNC) == 0;
}

static bool start_gperftools(void)
{
    setenv("CPUPROFILE_FREQUENCY", "1000", 1);
    void *library = dlopen("libprofiler.so", RTLD_NOW);
    int (*start)(const char *) = library ? dlsym(library, "ProfilerStart") : NULL;
    return start && start("gperftools.out");
}

/* As Go's runtime does, which leaves libprof its ring buffers. */
static void take_every_signal(void)
{
    for (int number = 1; number < SIGSYS; number++)
        signal(number, do_nothing);
}

static bool start(const char *contender)
{
    if (strcmp(contender, "empty-timer") == 0)
        return start_empty_timer();
    if (strcmp(contender, "empty-perf") == 0)
        return start_empty_perf();
    if (strcmp(contender, "gperftools") == 0)
        return start_gperftools();
    if (strcmp(contender, "app-wide") == 0)
        return prof_app_start(NULL) == PROF_OK && prof_is_running();
    if (strcmp(contender, "ring") == 0)
        take_every_signal();
    if (strcmp(contender, "libprof") == 0 || strcmp(contender, "ring") == 0)
        return prof_start(&PROF_OPTIONS(.output = "spin.prof")) == PROF_OK;
    return strcmp(contender, "nothing") == 0;
}

static int ascending(const void *left, const void *right)
{
    uint64_t first = *(const uint64_t *)left, second = *(const uint64_t *)right;
    return (first > second) - (first < second);
}

/* The system call, since libprof hides its stack from libc's function. */
static void find_alternate_stack(void)
{
    stack_t stack;
    if (syscall(SYS_sigaltstack, NULL, &stack) == 0 && !(stack.ss_flags & SS_DISABLE))
        alternate_top = (char *)stack.ss_sp + stack.ss_size;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    uint64_t duration_ns = (uint64_t)(strtod(argv[2], NULL) * 1e9);
    memset(signal_gaps, 1, sizeof signal_gaps);

    uint64_t ends_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    if (!start(argv[1]))
        return 1;
    find_alternate_stack();
    uint64_t spin_began = clock_ns(CLOCK_PROCESS_CPUTIME_ID), own_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    spin(DEPTH, duration_ns);
    own_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - own_ns;
    uint64_t all_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID) - spin_began;
    if (prof_is_running() && (strcmp(argv[1], "app-wide") == 0 ? prof_app_stop() : prof_stop()) != PROF_OK)
        return 1;
    ends_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID) - ends_ns - all_ns;

    qsort(signal_gaps, signal_count, sizeof *signal_gaps, ascending);
    double running = ((double)all_ns - (double)own_ns + (double)all_gaps_ns) / (double)duration_ns;
    printf("%lu %f %f\n", (unsigned long)(signal_count ? signal_gaps[signal_count / 2] : 0),
           running + (double)ends_ns / (double)duration_ns, running);
    return 0;
}
