#include "tests/sampler/sampling.h"

#include <dirent.h>
#include <linux/filter.h>
#include <linux/perf_event.h>
#include <linux/seccomp.h>
#include <math.h>
#include <sched.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "base/array.h"
#include "collectors/sampler/engines.h"
#include "runtime/race_checker.h"

const prof_engine engines[ENGINES] = {PROF_ENGINE_AUTO, PROF_ENGINE_TIMER, PROF_ENGINE_ITIMER};

bool has_perf_events(void)
{
    struct perf_event_attr attributes = {.size = sizeof attributes,
                                         .type = PERF_TYPE_SOFTWARE,
                                         .config = PERF_COUNT_SW_TASK_CLOCK,
                                         .exclude_kernel = 1,
                                         .exclude_hv = 1};
    int event = (int)syscall(SYS_perf_event_open, &attributes, 0, -1, -1, 0);
    if (event >= 0)
        close(event);
    bool is_usable = event >= 0 && !race_checker_is_present();
    ck_assert_msg((engine_check(PROF_ENGINE_PERF) == PROF_OK) == is_usable,
                  "the kernel %s perf events, and the library disagrees: %s", is_usable ? "allows" : "refuses",
                  prof_last_error());
    return is_usable;
}

void start_sampling(prof_options options)
{
    options.mode = PROF_MODE_SAMPLE;
    start_session(options);
}

uint64_t time_in(const prof_profile *profile, const char *function)
{
    return COST(profile, TIME, .function = function);
}

uint64_t samples_in(const prof_profile *profile, const char *function)
{
    return COST(profile, SAMPLES, .function = function);
}

uint64_t time_in_both(const prof_profile *profile, const char *outer, const char *inner)
{
    return COST(profile, TIME, .function = outer, .also = inner);
}

uint64_t time_of_thread(const prof_profile *profile, const char *name)
{
    return COST(profile, TIME, .thread = name);
}

void assert_near_at(const char *what, uint64_t found, uint64_t truth, uint64_t whole, double points, int line)
{
    double error = 100 * fabs((double)found - (double)truth) / (double)whole;
    ck_assert_msg(error <= points, "line %d: %s is %.3f ms and truly %.3f ms: %.1f points off, of %.0f allowed", line,
                  what, (double)found / 1e6, (double)truth / 1e6, error, points);
}

size_t count_entries(const char *folder)
{
    DIR *entries = opendir(folder);
    ck_assert_ptr_nonnull(entries);
    size_t count = 0;
    for (const struct dirent *entry; (entry = readdir(entries));)
        count += entry->d_name[0] != '.';
    closedir(entries);
    return count;
}

void stay_on_this_cpu(void)
{
    cpu_set_t here = {0};
    CPU_SET((size_t)sched_getcpu(), &here);
    ck_assert_int_eq(sched_setaffinity(0, sizeof here, &here), 0);
}

void filter_system_call(uint32_t number, uint32_t action)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET | BPF_K, action),
    };
    ck_assert_int_eq(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
    ck_assert_int_eq(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ARRAY_LENGTH(steps), steps}), 0);
}

KEPT uint64_t first_job(uint64_t us)
{
    return CPU_NS_OF(COMPUTE_US(us));
}

KEPT uint64_t second_job(uint64_t us)
{
    return CPU_NS_OF(COMPUTE_US(us + 1));
}

Suite *test_suite(void)
{
    static const struct {
        const char *name, *ordinary_name;
        void (*add)(TCase *);
    } topics[] = {
        {"accuracy", "accuracy-ordinary", add_accuracy_tests},
        {"threads", "threads-ordinary", add_thread_tests},
        {"wall", "wall-ordinary", add_wall_tests},
        {"signals", "signals-ordinary", add_signal_tests},
        {"processes", "processes-ordinary", add_process_tests},
        {"limits", "limits-ordinary", add_limit_tests},
        {"rings", "rings-ordinary", add_ring_tests},
    };
    Suite *suite = suite_create("sampler");
    add_stack_tests(add_case(suite, "stacks"));
    add_mask_tests(add_case(suite, "masks"));
    add_estimate_tests(add_case(suite, "estimate"));
    add_lockstep_tests(add_case(suite, "lockstep"));
    for (size_t index = 0; index < ARRAY_LENGTH(topics); index++) {
        topics[index].add(add_case(suite, topics[index].name));
        topics[index].add(add_ordinary_user_case(suite, topics[index].ordinary_name));
    }
    return suite;
}
