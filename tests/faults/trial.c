#include "tests/faults/trial.h"

#include <dirent.h>
#include <ftw.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/fnv.h"
#include "base/io.h"
#include "model/profile.h"

#define TRIAL_TIMEOUT_S 60

struct trial *trial;
static _Atomic bool has_admitted;

void sweep_reject(const char *format, ...)
{
    faults_follow(NULL);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(trial->complaint, sizeof trial->complaint, format, arguments);
    va_end(arguments);
    _exit(EXIT_FAILURE);
}

prof_status observe(prof_status status)
{
    if (status != PROF_OK && !*prof_last_error())
        sweep_reject("status %d came with no message", status);
    has_admitted |= status != PROF_OK;
    return status;
}

void observe_admission(void)
{
    has_admitted = true;
}

void observe_notes(const prof_profile *profile)
{
    for (size_t index = 0; index < profile->note_count; index++) {
        uint64_t key = hash_text(0, profile->notes[index]);
        if (!trial->plan.kinds)
            tally_add(&trial->usual_notes, key);
        has_admitted |= !tally_has(&trial->usual_notes, key);
    }
}

static void observe_message(prof_log_level level, const char *message, void *context)
{
    (void)message, (void)context;
    has_admitted |= level != PROF_LOG_INFO;
}

static int check_file(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)walk;
    struct buffer bytes = {0};
    if (type == FTW_F && read_path(path, SIZE_MAX, &bytes) == 0 && strstr(path, ".tmp"))
        sweep_reject("the temporary file %s was left", path);
    if (!strstr(path, STREAM_SUFFIX) && memmem(buffer_text(&bytes), bytes.size, TORN_WRITE, strlen(TORN_WRITE)))
        sweep_reject("%s is half written", path);
    buffer_free(&bytes);
    return 0;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type;
    return walk->level > 0 ? remove(path) : 0;
}

static size_t count_entries(const char *path)
{
    DIR *folder = opendir(path);
    size_t count = 0;
    while (folder && readdir(folder))
        count++;
    if (folder)
        closedir(folder);
    return count;
}

static struct resources count_resources(void)
{
    struct resources resources = {count_entries("/proc/self/fd"), count_entries("/proc/self/task"), 0};
    struct buffer timers = {0};
    read_path("/proc/self/timers", SIZE_MAX, &timers);
    for (const char *at = buffer_text(&timers); (at = strstr(at, "notify:")); at++)
        resources.timers++;
    buffer_free(&timers);
    return resources;
}

static void check_leaks(void)
{
    struct resources now = count_resources(), usual = trial->plan.kinds ? trial->usual : now;
    /* A thread that has been joined is listed for a moment more. */
    for (int tries = 0; now.threads > usual.threads && tries < 1000; tries++, now = count_resources())
        usleep(1000);
    trial->usual = usual;
    if (now.descriptors > usual.descriptors || now.threads > usual.threads || now.timers > usual.timers)
        sweep_reject("%zu descriptors, %zu threads and %zu timers are left, not %zu, %zu and %zu", now.descriptors,
                     now.threads, now.timers, usual.descriptors, usual.threads, usual.timers);
    struct leaks leaks = faults_find_leaks();
    trial->culprit = leaks.first_caller;
    trial->leak_count = leaks.count;
    if (leaks.count > 0)
        sweep_reject("%zu blocks leaked, one of %zu bytes", leaks.count, leaks.first_size);
}

/* Whether the result was right. */
static bool run_once(const struct scenario *scenario, struct fault_plan *plan)
{
    nftw(".", remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    if (scenario->prepare)
        scenario->prepare();
    has_admitted = false;
    faults_follow(plan);
    scenario->run();
    faults_follow(NULL);
    if (prof_is_running())
        sweep_reject("the running flag stays set");
    nftw(".", check_file, 8, FTW_PHYS);
    return scenario->is_right();
}

void run_trial(const struct scenario *scenario)
{
    signal(SIGALRM, SIG_DFL);
    alarm(TRIAL_TIMEOUT_S);
    prof_set_logger(observe_message, NULL);
    if (!run_once(scenario, &trial->plan) && !(has_admitted && trial->plan.failed_call))
        sweep_reject("the result is wrong, with no error or note. The last error is: %s", prof_last_error());
    if (!run_once(scenario, NULL))
        sweep_reject("it does not work the next time. The last error is: %s", prof_last_error());
    check_leaks();
    _exit(EXIT_SUCCESS);
}
