/* Code and moments at which patching could go wrong. Most tests run once counted, and once timed. */
#include <dlfcn.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <ucontext.h>
#include <unistd.h>
#include <unwind.h>

#include "interpose/interpose.h"
#include "process/background.h"
#include "runtime/return_stubs.h"
#include "runtime/trampolines.h"
#include "tests/probes/entries.h"
#include "tests/probes/probes.h"
#include "tests/support/sessions.h"
#include "unwind/modules.h"
#include "unwind/unwind.h"

#define THREADS 3
#define ENTRY_BYTES 16

static atomic_bool is_done, saw_wrong_result;
static sem_t arrived, may_go_on;

/* UBSan looks for a signature before the entry of a function that is called through a pointer. */
KEPT __attribute__((no_sanitize("undefined"))) static bool caller(long (*function)(long), long expected, int count)
{
    bool is_right = true;
    for (int round = 0; round < count; round++)
        is_right &= function(5) == expected;
    return is_right;
}

static bool call_entries(int count)
{
    bool is_right = true;
    for (const struct entry *entry = entries; entry < entries + entry_count; entry++)
        is_right &= !entry->function || caller(entry->function, entry->result_for_5, count);
    return is_right;
}

static void copy_entries(uint8_t (*copies)[ENTRY_BYTES])
{
    for (int index = 0; index < entry_count; index++)
        if (entries[index].function)
            memcpy(copies[index], (const void *)entries[index].function, ENTRY_BYTES);
}

START_TEST(a_hard_entry_is_counted_right_or_refused_with_the_reason)
{
    uint8_t before[32][ENTRY_BYTES] = {0}, during[32][ENTRY_BYTES] = {0}, after[32][ENTRY_BYTES] = {0};
    copy_entries(before);
    start_probes("entry_*, refused_*", _i);
    copy_entries(during);
    ck_assert(call_entries(CALLS));
    const prof_profile *profile = stop_probes();
    copy_entries(after);
    ck_assert_mem_eq(before, after, sizeof before);
    for (int index = 0; index < entry_count; index++) {
        const struct entry *entry = &entries[index];
        ck_assert_msg((memcmp(before[index], during[index], ENTRY_BYTES) == 0) == !!entry->refusal, "%s", entry->name);
        if (entry->refusal) {
            ck_assert_int_eq(prof_profile_total(profile, entry->name, PROF_METRIC_CALLS, &(uint64_t){0}),
                             PROF_ERR_UNAVAILABLE);
            ck_assert_contains(prof_last_error(), entry->refusal);
            assert_written("text", entry->name);
        } else {
            ck_assert_uint_eq(calls_of(entry->name), CALLS);
            ck_assert_uint_eq(timed_calls_of(entry->name), _i ? CALLS : 0);
            ck_assert_uint_eq(COST(profile, CALLS, .function = entry->name, .also = "caller"), CALLS);
        }
    }
}
END_TEST

START_TEST(another_function_may_jump_into_the_first_bytes)
{
    start_probes("entry_shared", _i);
    ck_assert_int_eq(entry_shared(1) + enters_shared(2), 5);
    stop_probes();
    ck_assert_uint_eq(calls_of("entry_shared"), 1);
}
END_TEST

START_TEST(aliases_and_parts_count_once)
{
    start_probes("entry_alias,entry_aliased,split", _i);
    ck_assert(caller(entry_alias, 5, CALLS));
    ck_assert_int_eq(split(0) + split(1) + inlines_split(2) + jumps_to_split(3), 6);
    stop_probes();
    ck_assert_uint_eq(calls_of("split"), 4);
    ck_assert_uint_eq(calls_of(NULL), CALLS + 4);
}
END_TEST

/* The first call takes the slow path, and with a timeline so does every hundred-and-twenty-eighth. */
START_TEST(every_register_survives)
{
    start_session(PROF_OPTIONS(.probe = "leaf_of_entry", .latency = _i ? PROF_ON : PROF_OFF, .slow = _i == 2 ? 1 : 0));
    long changed = 0;
    errno = EDOM;
    for (int round = 0; round < CALLS; round++)
        changed += count_changed_registers();
    int error = errno;
    stop_probes();
    ck_assert(changed == 0 && error == EDOM);
    ck_assert_uint_eq(calls_of("leaf_of_entry"), CALLS);
}
END_TEST

#ifdef __x86_64__
#define MOST_STACK_BYTES 1024
#else
#define MOST_STACK_BYTES (1024 + 34 * 64) /* with SVE's registers of 512 bits */
#endif

__attribute__((no_sanitize("address", "thread"))) static void call_on_coroutine(void)
{
    for (int round = 0; round < CALLS; round++)
        entry_pushes(5);
}

START_TEST(a_probe_takes_little_of_the_programs_stack)
{
    static char stack[64 << 10];
    static ucontext_t home, coroutine;
    memset(stack, 'x', sizeof stack);
    getcontext(&coroutine);
    coroutine.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    coroutine.uc_link = &home;
    makecontext(&coroutine, call_on_coroutine, 0);
    start_session(PROF_OPTIONS(.probe = "entry_pushes", .latency = _i ? PROF_ON : PROF_OFF, .slow = _i == 2 ? 1 : 0));
    swapcontext(&home, &coroutine);
    stop_probes();
    size_t untouched = 0;
    while (stack[untouched] == 'x')
        untouched++;
    ck_assert_uint_le(sizeof stack - untouched, MOST_STACK_BYTES);
    ck_assert_uint_eq(calls_of("entry_pushes"), CALLS);
}
END_TEST

/* ---- Other threads ---- */

static void *call_until_done(void *unused)
{
    while (!is_done)
        if (!call_entries(10))
            saw_wrong_result = true;
    return unused;
}

START_TEST(probes_come_and_go_while_threads_run)
{
    pthread_t threads[THREADS];
    for (int index = 0; index < THREADS; index++)
        threads[index] = start_thread(call_until_done, NULL);
    for (int round = 0; round < 6; round++) {
        bool is_exact = round % 3 != 2;
        start_session(PROF_OPTIONS(.probe = "entry_*", .threads = is_exact ? PROF_THREADS_CURRENT : PROF_THREADS_ALL,
                                   .timeline = round % 2 ? PROF_ON : PROF_OFF, .timeline_memory = 64 << 10));
        for (int pauses = 0; pauses < 5; pauses++) {
            call_entries(10);
            prof_pause();
            call_entries(10);
            prof_resume();
        }
        stop_probes();
        ck_assert(is_exact ? calls_of("entry_pushes") == 50 : calls_of("entry_pushes") >= 50);
    }
    is_done = true;
    for (int index = 0; index < THREADS; index++)
        pthread_join(threads[index], NULL);
    ck_assert(!saw_wrong_result);
}
END_TEST

static void *wait_until_let_go(void *unused)
{
    while (sem_wait(&may_go_on) != 0)
        continue;
    return unused;
}

static long count_sleeps(void)
{
    struct rusage usage;
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nvcsw;
}

/* With a thread that is older than the first session, a fence is a sleep. */
START_TEST(a_pause_does_not_wait_for_a_thread_without_probed_calls)
{
    ck_assert_int_eq(sem_init(&may_go_on, 0, 0), 0);
    pthread_t idle = start_thread(wait_until_let_go, NULL);
    start_session(PROF_OPTIONS(.probe = "entry_pushes", .timeline = PROF_ON));
    int without_sleep = 0;
    for (int round = 0; round < 50; round++) {
        entry_pushes(5);
        long before = count_sleeps();
        prof_pause();
        without_sleep += count_sleeps() == before;
        prof_resume();
    }
    stop_probes();
    sem_post(&may_go_on);
    pthread_join(idle, NULL);
    ck_assert_int_gt(without_sleep, 0);
    ck_assert_uint_eq(timed_calls_of("entry_pushes"), 50);
}
END_TEST

static long *guarded;
static int pipe_ends[2];

static void wait_in_handler(int number)
{
    (void)number;
    sem_post(&arrived);
    while (sem_wait(&may_go_on) != 0)
        continue;
}

static void *fault_in_entry(void *unused)
{
    saw_wrong_result = saw_wrong_result || entry_loads(guarded) != 0;
    return unused;
}

static void *sleep_in_entry(void *unused)
{
    char byte;
    sem_post(&arrived);
    while (entry_waits(pipe_ends[0], &byte, 1, SYS_read) == -EINTR)
        continue;
    saw_wrong_result = saw_wrong_result || byte != 'x';
    return unused;
}

/* They get there before the probes go in; or else after, and go on when the probes have come out. */
START_TEST(a_thread_may_sleep_or_be_in_a_handler_inside_the_replaced_bytes)
{
    guarded = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    ck_assert(pipe(pipe_ends) == 0 && sem_init(&arrived, 0, 0) == 0 && sem_init(&may_go_on, 0, 0) == 0);
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = wait_in_handler}, NULL);
    if (_i)
        start_probes("entry_loads,entry_waits", true);
    pthread_t faulting = start_thread(fault_in_entry, NULL), sleeping = start_thread(sleep_in_entry, NULL);
    for (int arrivals = 0; arrivals < 2;)
        arrivals += sem_wait(&arrived) == 0;
    usleep(20000);
    if (_i)
        stop_probes();
    else
        start_probes("entry_loads,entry_waits", true);
    ck_assert(mprotect(guarded, 1, PROT_READ) == 0 && write(pipe_ends[1], "x", 1) == 1 && sem_post(&may_go_on) == 0);
    pthread_join(faulting, NULL);
    pthread_join(sleeping, NULL);
    ck_assert(!saw_wrong_result);
    if (!_i)
        stop_probes();
    ck_assert_uint_le(calls_of("entry_loads"), 1);
}
END_TEST

static atomic_ulong handled;

static void call_in_handler(int number)
{
    (void)number;
    entry_pushes(5);
    handled++;
}

START_TEST(calls_in_signal_handlers_are_exact)
{
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = call_in_handler}, NULL);
    start_probes("entry_pushes", _i);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL);
    uint64_t calls = 0;
    for (; handled < 200; calls++)
        entry_pushes(5);
    signal(SIGALRM, SIG_IGN);
    stop_probes();
    ck_assert_uint_eq(calls_of("entry_pushes"), calls + handled);
}
END_TEST

/* ---- The profiler's own work ---- */

/* The sampler's handler calls the first, and a thread's first probed call the others. */
START_TEST(the_profilers_own_calls_are_not_counted)
{
    start_session(PROF_OPTIONS(.probe = "libc.so:clock_gettime,libc.so:mmap,libc.so:gettid,entry_pushes", .hz = 1000,
                               .latency = _i ? PROF_ON : PROF_OFF));
    entry_pushes(5);
    COMPUTE_US(30000);
    stop_probes();
    ck_assert_uint_eq(calls_of("entry_pushes"), 1);
    ck_assert_uint_eq(calls_of(NULL), 1);
}
END_TEST

/* glibc calls that function in a new thread, before the thread can say whose it is. */
START_TEST(a_thread_of_ours_that_starts_through_a_probe_is_not_sampled)
{
    start_session(PROF_OPTIONS(.probe = "libc.so:__ctype_init", .clock = PROF_CLOCK_WALL, .output = "/dev/null"));
    ck_assert(background_park());
    background_unpark();
    for (int round = 0; round < 2; round++) {
        usleep(30000); /* longer than the time between two searches for threads */
        ck_assert_int_eq(prof_flush(), PROF_OK);
    }
    const prof_profile *profile = stop_probes();
    ck_assert_uint_gt(COST(profile, TIME, .function = NULL), 0);
    ck_assert_uint_eq(COST(profile, TIME, .thread = "prof-relay"), 0);
}
END_TEST

/* This program has the profiler linked in. */
START_TEST(every_function_may_have_a_probe_at_once)
{
    start_probes("*", _i);
    ck_assert(caller(entry_pushes, 5, CALLS));
    COMPUTE_US(10000);
    stop_probes();
    ck_assert_uint_eq(calls_of("entry_pushes"), CALLS);
}
END_TEST

#ifdef __x86_64__
static struct {
    unsigned in_stub, in_return_stub, broken;
    uintptr_t return_address;
} steps;

static _Unwind_Reason_Code look_for_stepper(struct _Unwind_Context *context, void *is_found)
{
    *(bool *)is_found |= _Unwind_GetIP(context) == steps.return_address;
    return _URC_NO_REASON;
}

static void check_step(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info;
    uintptr_t pc = (uintptr_t)((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];
    code_id frames[64];
    size_t depth = unwind_signal(context, frames, 64);
    bool ours = frames[0] == CODE_OVERHEAD;
    bool libgccs =
        trampoline_origin(pc) || (ours && !is_in_return_stub(pc)); /* it has no unwind data for an entry's stub */
    for (size_t index = 0; index < depth; index++)
        ours |= frames[index] == code_at(steps.return_address - 1);
    _Unwind_Backtrace(look_for_stepper, &libgccs);
    steps.in_stub += trampoline_origin(pc) != 0;
    steps.in_return_stub += is_in_return_stub(pc);
    steps.broken += !ours || !libgccs || frames[depth - 1] == CODE_INFERRED;
}

#define CHANGE_FLAGS(how)                                                                                \
    __asm__ volatile("lea -128(%%rsp), %%rsp; pushfq; " how ", (%%rsp); popfq; lea 128(%%rsp), %%rsp" :: \
                         : "cc", "memory")

/* It has a frame pointer, so its unwind data holds while the stack pointer moves. */
KEPT static void step_through_calls(bool is_stepped)
{
    steps.return_address = ((const uintptr_t *)__builtin_frame_address(0))[1];
    if (is_stepped)
        CHANGE_FLAGS("orq $0x100");
    caller(entry_pushes, 5, 1);
    caller(entries[7].function, 4, 1);
    CHANGE_FLAGS("andq $~0x100");
}

START_TEST(the_stack_is_whole_at_every_instruction_of_a_probe)
{
    sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = check_step, .sa_flags = SA_SIGINFO}, NULL);
    start_probes("entry_pushes,entry_late", _i);
    step_through_calls(false);
    step_through_calls(true);
    stop_probes();
    ck_assert_uint_eq(steps.broken, 0);
    ck_assert_uint_ge(steps.in_stub, 8);
    ck_assert_uint_ge(steps.in_return_stub, _i ? 4 : 0);
}
END_TEST
#endif

/* ---- Code that can't be changed ---- */

/* As systemd's MemoryDenyWriteExecute does. */
static bool forbid_writable_code(void)
{
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_mprotect, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[2])),
        BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, PROT_EXEC, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    return prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) == 0 &&
           prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){sizeof code / sizeof *code, code}) == 0;
}

START_TEST(code_that_cannot_be_made_writable_is_refused)
{
    ck_assert(forbid_writable_code());
    start_probes("entry_pushes", false);
    ck_assert(caller(entry_pushes, 5, 1));
    stop_probes();
    assert_written("text", "entry_pushes (its code can't be made writable)");
}
END_TEST

/* ---- Calls that are still open ---- */

KEPT static long stops_session(void)
{
    stop_probes();
    return 5;
}

KEPT static pid_t forks(void)
{
    return fork();
}

KEPT static long unloads(void *library)
{
    return dlclose(library) + 5;
}

START_TEST(an_open_call_returns_after_a_stop_a_fork_or_a_dlclose)
{
    uint8_t before[ENTRY_BYTES];
    memcpy(before, (const void *)forks, sizeof before);
    void *library = dlopen(PLUGIN, RTLD_NOW);
    start_probes("stops_session,forks,unloads,libprobed.so:*", true);
    pid_t child = forks();
    if (child == 0)
        _exit(memcmp(before, (const void *)forks, sizeof before) != 0);
    assert_child_succeeds(child);
    ck_assert_int_eq(unloads(library), 5);
    ck_assert_int_eq(stops_session(), 5);
    ck_assert(timed_calls_of("forks") == 1 && timed_calls_of("unloads") == 1);
    ck_assert(calls_of("stops_session") == 1 && timed_calls_of("stops_session") == 0);
    assert_written("text", "have no duration");
}
END_TEST

KEPT static long pauses(void)
{
    prof_pause();
    return 5;
}

/* The later session has a probe of its own on dlopen. */
START_TEST(the_guard_of_dlopen_stays_only_for_an_open_call)
{
    const void *code = find_definition("dlopen").address;
    uint8_t before[48]; /* a probe may lie after the first instructions */
    memcpy(before, code, sizeof before);
    start_probes("entry_pushes,pauses", true);
    ck_assert(caller(entry_pushes, 5, CALLS));
    ck_assert_mem_ne(before, code, sizeof before);
    ck_assert(!_i || pauses() == 5);
    stop_probes();
    ck_assert_int_eq(memcmp(before, code, sizeof before) != 0, _i);
    for (int is_timed = 0; is_timed < 2; is_timed++) {
        start_probes("libc.so:dlopen", is_timed);
        stop_probes();
        ck_assert_int_eq(memcmp(before, code, sizeof before) != 0, _i);
    }
}
END_TEST

void add_hazard_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_hard_entry_is_counted_right_or_refused_with_the_reason, 0, 2);
    tcase_add_loop_test(tests, another_function_may_jump_into_the_first_bytes, 0, 2);
    tcase_add_loop_test(tests, aliases_and_parts_count_once, 0, 2);
    tcase_add_loop_test(tests, every_register_survives, 0, 3);
    tcase_add_loop_test(tests, a_probe_takes_little_of_the_programs_stack, 0, 3);
    tcase_add_test(tests, probes_come_and_go_while_threads_run);
    tcase_add_test(tests, a_pause_does_not_wait_for_a_thread_without_probed_calls);
    tcase_add_loop_test(tests, a_thread_may_sleep_or_be_in_a_handler_inside_the_replaced_bytes, 0, 2);
    tcase_add_loop_test(tests, calls_in_signal_handlers_are_exact, 0, 2);
    tcase_add_loop_test(tests, the_profilers_own_calls_are_not_counted, 0, 2);
    tcase_add_test(tests, a_thread_of_ours_that_starts_through_a_probe_is_not_sampled);
    tcase_add_loop_test(tests, every_function_may_have_a_probe_at_once, 0, 2);
#ifdef __x86_64__
    tcase_add_loop_test(tests, the_stack_is_whole_at_every_instruction_of_a_probe, 0, 2);
#endif
    tcase_add_test(tests, code_that_cannot_be_made_writable_is_refused);
    tcase_add_loop_test(tests, the_guard_of_dlopen_stays_only_for_an_open_call, 0, 2);
    tcase_add_test(tests, an_open_call_returns_after_a_stop_a_fork_or_a_dlclose);
}
