/*
 * Profiles two threads with the options given as KEY=VALUE, and prints for each what it measured itself and what the
 * profile says.
 */
#include <inttypes.h>
#include <prof.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define JOB_NS 150000000

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *volatile block;

PROF_NO_TRACE static uint64_t cpu_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static uint64_t work(void)
{
    PROFILE_LABEL("job", "work");
    uint64_t began = cpu_ns();
    /* Seldom: on a busy machine, reading this clock makes a thread give way between ticks, where timers miss it. */
    for (unsigned round = 0; round % 1024 != 0 || cpu_ns() - began < JOB_NS; round++) {
        for (volatile int turn = 0; turn < 20000; turn++) {
        }
        pthread_mutex_lock(&lock);
        block = malloc(100);
        free(block);
        pthread_mutex_unlock(&lock);
    }
    return cpu_ns() - began;
}

static void *in_worker(void *spent)
{
    *(uint64_t *)spent = work();
    return NULL;
}

/* It measures the worker's start too. Under valgrind that is slow, and its time goes to the next signal to get through.
 */
static uint64_t in_main(uint64_t *worker_ns)
{
    uint64_t began = cpu_ns();
    pthread_t worker;
    if (pthread_create(&worker, NULL, in_worker, worker_ns) != 0)
        exit(4);
    work();
    pthread_join(worker, NULL);
    return cpu_ns() - began;
}

static void print_times(const prof_profile *profile, const char *function, uint64_t spent)
{
    uint64_t found = 0;
    prof_profile_total(profile, function, PROF_METRIC_TIME, &found);
    printf("%s %" PRIu64 " %" PRIu64 "\n", function, spent, found);
}

int main(int count, char **arguments)
{
    prof_profile *profile = NULL;
    prof_options options = PROF_OPTIONS(.output = "host.prof", .format = "text,pprof,html", .result = &profile);
    for (int index = 1; index < count; index++) {
        char *value = arguments[index];
        const char *key = strsep(&value, "=");
        if (prof_options_set(&options, key, value) != PROF_OK)
            return 2;
    }
    if (prof_start(&options) != PROF_OK)
        return 3;
    uint64_t worker_ns = 0;
    uint64_t main_ns = in_main(&worker_ns);
    if (prof_stop() != PROF_OK)
        return 5;
    print_times(profile, "in_main", main_ns);
    print_times(profile, "in_worker", worker_ns);
    prof_profile_free(profile);
    return 0;
}
