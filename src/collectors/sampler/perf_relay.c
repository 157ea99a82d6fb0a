#include "collectors/sampler/perf_relay.h"

#include "collectors/sampler/perf.h"
#include "collectors/sampler/perf_setup.h"
#include "runtime/descriptors.h"

struct call {
    struct sampled_thread *thread;
    uint64_t interval_ns;
    unsigned troubles;
};

static void attach(void *argument)
{
    struct call *call = argument;
    call->troubles = perf_attach(call->thread);
}

static void detach(void *thread)
{
    perf_detach(thread);
}

static void arm(void *argument)
{
    const struct call *call = argument;
    perf_arm(call->thread, call->interval_ns);
}

static void disarm(void *thread)
{
    perf_disarm(thread);
}

unsigned perf_relay_attach(struct sampled_thread *thread)
{
    struct call call = {.thread = thread};
    in_program_table(attach, &call);
    return call.troubles;
}

void perf_relay_detach(struct sampled_thread *thread)
{
    in_program_table(detach, thread);
}

void perf_relay_arm(struct sampled_thread *thread, uint64_t interval_ns)
{
    in_program_table(arm, &(struct call){.thread = thread, .interval_ns = interval_ns});
}

void perf_relay_disarm(struct sampled_thread *thread)
{
    in_program_table(disarm, thread);
}
