#include "tests/sampler/sampling.h"

#include <dirent.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/array.h"
#include "collectors/sampler/engines.h"

const prof_engine engines[ENGINES] = {PROF_ENGINE_AUTO, PROF_ENGINE_TIMER, PROF_ENGINE_ITIMER};

static prof_profile *result, *kept;

bool has_perf_events(void)
{
    return engine_check(PROF_ENGINE_PERF) == PROF_OK;
}

void start_sampling(prof_options options)
{
    options.mode = PROF_MODE_SAMPLE;
    options.result = &result;
    ck_assert_msg(prof_start(&options) == PROF_OK, "%s", prof_last_error());
}

const prof_profile *stop_sampling(void)
{
    ck_assert_msg(prof_stop() == PROF_OK, "%s", prof_last_error());
    prof_profile_free(kept);
    return kept = result;
}

static bool stack_holds(const prof_profile *profile, uint32_t node, const char *function)
{
    for (; function && node != ROOT_NODE; node = profile->nodes[node].parent)
        if (strcmp(profile->functions[profile->frames[profile->nodes[node].frame].function].name, function) == 0)
            return true;
    return function == NULL;
}

static uint64_t sum(const prof_profile *profile, prof_metric id, const char *outer, const char *inner,
                    const char *thread)
{
    const struct metric *metric = profile->metrics;
    while (metric->id != id)
        ck_assert(++metric < profile->metrics + profile->metric_count);
    uint64_t total = 0;
    for (size_t index = 0; index < profile->sample_count; index++) {
        struct sample sample = profile->samples[index];
        if (stack_holds(profile, sample.node, outer) && stack_holds(profile, sample.node, inner) &&
            (!thread || strcmp(profile->contexts[sample.context].thread_name, thread) == 0))
            total += metric->values[index];
    }
    return total;
}

uint64_t time_in(const prof_profile *profile, const char *function)
{
    return sum(profile, PROF_METRIC_TIME, function, NULL, NULL);
}

uint64_t samples_in(const prof_profile *profile, const char *function)
{
    return sum(profile, PROF_METRIC_SAMPLES, function, NULL, NULL);
}

uint64_t time_in_both(const prof_profile *profile, const char *outer, const char *inner)
{
    return sum(profile, PROF_METRIC_TIME, outer, inner, NULL);
}

uint64_t time_of_thread(const prof_profile *profile, const char *name)
{
    return sum(profile, PROF_METRIC_TIME, NULL, NULL, name);
}

bool has_note(const prof_profile *profile, const char *part)
{
    for (size_t index = 0; index < profile->note_count; index++)
        if (strstr(profile->notes[index], part))
            return true;
    return false;
}

void assert_near_at(const char *what, uint64_t found, uint64_t truth, uint64_t whole, double points, int line)
{
    double error = 100 * fabs((double)found - (double)truth) / (double)whole;
    ck_assert_msg(error <= points, "line %d: %s is %.3f ms and truly %.3f ms: %.1f points off, of %.0f allowed", line,
                  what, (double)found / 1e6, (double)truth / 1e6, error, points);
}

pthread_t start_thread(void *(*function)(void *), void *argument)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, function, argument) != 0)
        ck_abort_msg("no thread");
    return thread;
}

void assert_child_succeeds(pid_t child)
{
    int status = -1;
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    ck_assert_int_eq(status, 0);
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

void filter_perf_events(uint32_t action)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_perf_event_open, 1, 0),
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
    if (!has_perf_events())
        fprintf(stderr, "The tests of the perf engine are LEFT OUT. %s\n", prof_last_error());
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
    };
    Suite *suite = suite_create("sampler");
    add_estimate_tests(add_case(suite, "estimate"));
    for (size_t index = 0; index < ARRAY_LENGTH(topics); index++) {
        topics[index].add(add_case(suite, topics[index].name));
        topics[index].add(add_ordinary_user_case(suite, topics[index].ordinary_name));
    }
    return suite;
}
