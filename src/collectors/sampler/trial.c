/* For prof doctor. That the kernel accepts a timer or an event is no proof that samples will come. */
#include <stdlib.h>

#include "base/error.h"
#include "collectors/sampler/engine.h"
#include "collectors/sampler/engines.h"
#include "collectors/table.h"

#define TRIAL_NS (300 * NS_PER_MS)
#define TRIAL_MEMORY ((size_t)1 << 20)

/* Mostly in user mode, which is all that some engines see. */
static bool compute_until_sampled(const struct recording *recording)
{
    for (uint64_t end_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) + TRIAL_NS; clock_ns(CLOCK_THREAD_CPUTIME_ID) < end_ns;)
        for (int look = 0; look < 100000; look++)
            if (recording->sampled_ns > 0)
                return true;
    return false;
}

prof_status engine_try(prof_engine engine)
{
    prof_status status = engine_check(engine);
    if (status != PROF_OK)
        return status;
    if (!thread_registry_open())
        return fail_no_memory();
    const struct collector_settings settings = {
        .clock = PROF_CLOCK_CPU, .engine = engine, .threads = PROF_THREADS_CURRENT, .max_memory = TRIAL_MEMORY};
    void *recording;
    status = sampler_collector.open(&settings, &recording);
    if (status == PROF_OK) {
        sampler_collector.resume(recording, true);
        if (!compute_until_sampled(recording))
            status = fail(PROF_ERR_UNAVAILABLE, "It starts, but this kernel or sandbox delivers no samples");
        sampler_collector.pause(recording);
        sampler_collector.close(recording);
    }
    thread_registry_close();
    return status;
}

prof_engine engine_for(const prof_options *options, bool is_app_wide)
{
    const struct collector_settings settings = {
        .engine = options->engine, .hz = options->hz, .is_app_wide = is_app_wide};
    const struct engine *chosen;
    char *reason = NULL;
    prof_status status = engine_choose(&settings, &chosen, &reason);
    free(reason);
    return status == PROF_OK ? chosen->id : 0;
}
