#include "model/timeline.h"
#include "tests/model/sample.h"

#define MS UINT64_C(1000000)

static const struct label level = {"level", "1"};
static const struct context game = {41, "game", .labels = &level, .label_count = 1},
                            saver = {42, .thread_name = "saver"};

/* A sample in the middle of each millisecond. Returns the end. */
static uint64_t work(prof_profile *profile, struct context context, const char *stack, uint64_t now, uint64_t ms)
{
    sample_add_in(profile, context, stack, PROF_METRIC_TIME, ms * MS);
    sample_add_in(profile, context, stack, PROF_METRIC_SAMPLES, ms);
    for (; ms > 0; ms--, now += MS)
        profile_add_event(profile, (struct timeline_event){now + MS / 2, MS, sample_node(profile, stack),
                                                           profile_context(profile, context), .kind = TIMELINE_SAMPLE});
    return now;
}

static uint64_t wait_for_lock(prof_profile *profile, uint64_t now, uint64_t ms)
{
    static const char stack[] = "main;run_frame;draw;take";
    struct context waiting = game;
    waiting.state = STATE_WAITING;
    sample_add_in(profile, waiting, stack, PROF_METRIC_LOCK_WAIT, ms * MS);
    profile_add_event(profile, (struct timeline_event){now, ms * MS, sample_node(profile, stack),
                                                       profile_context(profile, waiting), .kind = TIMELINE_LOCK_WAIT,
                                                       .detail = sample_node(profile, "start;save;flush")});
    return work(profile, waiting, "main;run_frame;draw;take;futex", now, ms);
}

static uint64_t run_frame(prof_profile *profile, uint64_t began, uint32_t number)
{
    uint64_t now = work(profile, game, "main;run_frame;update", began, number == 71 ? 32 : 2);
    if (number == 11 || number == 31)
        now = work(profile, game, "main;run_frame;rebuild;hash", now, number == 11 ? 60 : 50);
    if (number == 51)
        now = wait_for_lock(profile, now, 40);
    now = work(profile, game, "main;run_frame;draw", now, 1);
    uint64_t ns = now - began;
    struct label name = {.value = "frame"};
    bool is_slow = ns > profile->timeline.slow_ns;
    profile->timeline.slow_count += is_slow;
    profile_add_event(profile, (struct timeline_event){began, ns, profile_event_name(profile, name),
                                                       profile_context(profile, game), TIMELINE_ZONE, is_slow,
                                                       is_slow ? number : 0});
    profile_add_durations(profile,
                          &(struct durations){0, name, ns, &(struct duration_bucket){ns, 1}, 1, TIMELINE_ZONE, ns});
    return now;
}

prof_profile *sample_frames(void)
{
    prof_profile *profile = profile_create();
    profile->timeline.is_recorded = true;
    profile->timeline.slow_ns = 20 * MS;
    uint64_t now = SAMPLE_START_NS;
    for (uint32_t number = 1; number <= 100; number++)
        now = run_frame(profile, now, number);
    work(profile, saver, "start;save;flush", SAMPLE_START_NS, (now - SAMPLE_START_NS) / MS);
    profile_add_event(profile,
                      (struct timeline_event){SAMPLE_START_NS, 4096,
                                              profile_event_name(profile, (struct label){.value = "live heap"}),
                                              .kind = TIMELINE_COUNTER});
    timeline_sort(profile);
    profile->heading.program = profile_string(profile, "game");
    profile->heading.pid = 41;
    profile->heading.clock = PROF_CLOCK_WALL;
    profile->heading.start_unix_ns = SAMPLE_START_NS;
    profile->heading.elapsed_ns = now - SAMPLE_START_NS;
    return profile;
}
