/* Two threads that steer the one session against each other, and one that runs scopes. */
#include <errno.h>
#include <prof.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "tests/soak/soak.h"

#define PICK(...) ((const char *const[]){__VA_ARGS__}[pick(sizeof(const char *[]){__VA_ARGS__} / sizeof(const char *))])

/* Losing a race for the flag is the only failure that may happen. */
static void expect_success_or_race(prof_status status)
{
    REQUIRE(status == PROF_OK || status == PROF_ERR_RUNNING || status == PROF_ERR_NOT_RUNNING);
}

static void set(prof_options *options, const char *key, const char *value)
{
    REQUIRE(prof_options_set(options, key, value) == PROF_OK);
}

static prof_options random_options(void)
{
    prof_options options = PROF_OPTIONS(.output = PICK("soak.prof", "soak.pb.gz", "soak.folded", "soak.callgrind",
                                                       "soak.pstats", "soak.html"));
    set(&options, "mode", PICK("sample", "sample", "trace", "count"));
    set(&options, "clock", PICK("cpu", "wall"));
    set(&options, "engine", PICK("auto", "timer"));
    set(&options, "hz", PICK("adaptive", "100", "5000"));
    set(&options, "threads", PICK("all", "all", "current"));
    set(&options, "collect",
        PICK("time", "time,heap,locks", "time,heap,locks", "time,locks", "time,heap,instructions"));
    set(&options, "heap_interval", PICK("1", "4KiB", "512KiB"));
    set(&options, "max_memory", PICK("64MiB", "1MiB"));
    set(&options, "timeline_memory", PICK("64KiB", "256KiB"));
    if (pick(3) == 0)
        set(&options, "slow", PICK("10us", "2ms"));
    set(&options, "latency", PICK("false", "true"));
    if (options.mode == PROF_MODE_SAMPLE && !(options.collect & PROF_COLLECT_INSTRUCTIONS) && pick(2))
        set(&options, "probe", PICK("*", "*,plugin_*"));
    return options;
}

static void compute_for_a_while(void *unused)
{
    (void)unused;
    for (uint32_t turns = pick(100); turns > 0; turns--)
        compute();
}

static void call_with_result(void)
{
    prof_profile *profile = NULL;
    prof_options options = random_options();
    options.output = NULL;
    options.result = &profile;
    expect_success_or_race(prof_call(&options, compute_for_a_while, NULL));
    uint64_t time = 0;
    REQUIRE(!profile || prof_profile_total(profile, NULL, PROF_METRIC_TIME, &time) == PROF_OK);
    REQUIRE(time < UINT64_C(1000) * 1000 * 1000 * 1000);
    prof_profile_free(profile);
}

static void steer(void)
{
    prof_options options = random_options();
    errno = EDOM;
    switch (pick(10)) {
    case 0:
    case 1:
    case 2:
        expect_success_or_race(prof_start(&options));
        break;
    case 3:
    case 4:
        expect_success_or_race(prof_stop());
        break;
    case 5:
        expect_success_or_race(prof_discard());
        break;
    case 6:
        expect_success_or_race(prof_pause());
        break;
    case 7:
        expect_success_or_race(prof_resume());
        break;
    case 8:
        expect_success_or_race(prof_flush());
        break;
    default:
        call_with_result();
    }
    REQUIRE(errno == EDOM);
    REQUIRE(usleep(pick(30000)) == 0);
}

static prof_status run_repeated_scope(void)
{
    prof_status status;
    PROFILE_CALL("repeated.prof", compute(), .status = &status, .mode = PROF_MODE_COUNT,
                 .collect = PROF_COLLECT_TIME | PROF_COLLECT_HEAP, .slow = 1000000, .timeline_memory = 64 << 10);
    return status;
}

static void run_scopes(void)
{
    for (uint32_t passes = pick(20); passes > 0; passes--)
        expect_success_or_race(run_repeated_scope());
    REQUIRE(usleep(pick(100000)) == 0);
}

static void run_app_wide(void)
{
    expect_success_or_race(prof_app_start("soak.conf"));
    REQUIRE(usleep(pick(300000)) == 0);
    expect_success_or_race(prof_app_stop());
    REQUIRE(usleep(pick(600000)) == 0);
}

const struct actor steering_actors[] = {
    {"steering", steer}, {"more steering", steer}, {"scopes", run_scopes}, {"app-wide", run_app_wide}, {0},
};

static void ignore(prof_log_level level, const char *message, void *context)
{
    (void)level, (void)context;
    REQUIRE(message[0] != '\0');
}

void prepare_steering(void)
{
    prof_set_logger(ignore, NULL);
    FILE *config = fopen("soak.conf", "we");
    REQUIRE(config);
    fputs("[prof]\nenable = true\nwatch = true\nchildren = false\ninterval = 100ms\nkeep = 3\n"
          "slow = 2ms\ntimeline_memory = 256KiB\n",
          config);
    REQUIRE(fclose(config) == 0);
}

void stop_steering(void)
{
    expect_success_or_race(prof_stop());
    REQUIRE(!prof_is_running());
    /* Between passes it may hold descriptors for threads that have ended unannounced. */
    REQUIRE(run_repeated_scope() == PROF_OK);
}
