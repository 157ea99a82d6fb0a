#include "collectors/sampler/tick_audit.h"

#include <sys/resource.h>
#include <sys/syscall.h>

#include "collectors/sampler/timer.h"

/* In ticks that the handler sees. The first audit comes early, since what goes before it may be biased. */
#define FIRST_AUDIT 12
#define SECOND_AUDIT 2048
#define RAREST_AUDIT 32768
#define AUDIT_IN_LOCKSTEP 1024

/* Each sight of a faint pattern brings the next audit this many times nearer. */
#define SOONER_IF_FAINT 16

#define OVERFLOWS_IN_AUDIT 64

/* Ticks between two looks at a history that is not full yet. */
#define EARLY_CHECKS 32

/* A paced loop sleeps at least once in this many ticks, unless it is seen at enough points anyway. */
#define TICKS_BETWEEN_SLEEPS 16

static void forget_evidence(struct tick_audit *audit)
{
    audit->history.count = 0;
    audit->on_ticks = audit->on_overflows = (struct stack_sketch){0};
}

void tick_audit_reset(struct tick_audit *audit)
{
    audit->need = EVENT_NOT_NEEDED;
    audit->ticks_show_lockstep = false;
    audit->ticks_until_audit = FIRST_AUDIT;
    audit->ticks_after_audit = SECOND_AUDIT;
    forget_evidence(audit);
}

static uint64_t timeval_ns(struct timeval time)
{
    return (uint64_t)time.tv_sec * NS_PER_S + (uint64_t)time.tv_usec * NS_PER_US;
}

/* The kernel scales the user and system times so that their sum is exact. */
static void read_usage(uint64_t *cpu_ns, uint64_t *sleeps)
{
    struct rusage usage = {0};
    syscall(SYS_getrusage, RUSAGE_THREAD, &usage);
    *cpu_ns = timeval_ns(usage.ru_utime) + timeval_ns(usage.ru_stime);
    *sleeps = (uint64_t)usage.ru_nvcsw;
}

static enum pattern pattern_of_ticks(const struct sampled_thread *thread)
{
    const struct tick_audit *audit = &thread->audit;
    uint64_t cpu_ns, sleeps;
    read_usage(&cpu_ns, &sleeps);
    uint64_t deserved = minus_or_zero(cpu_ns, audit->at_first_tick.cpu_ns) / tick_ns;
    uint64_t ticks = minus_or_zero(thread->last_ticked_ns, audit->at_first_tick.ticked_ns) / tick_ns;
    bool thread_sleeps = (sleeps - audit->at_first_tick.sleeps) * TICKS_BETWEEN_SLEEPS > ticks;
    if (thread_sleeps && tick_counts_differ(ticks, deserved))
        return PATTERN_CLEAR;
    return tick_history_pattern(&audit->history, thread_sleeps);
}

/* A signal comes a little after its tick, so ticks are numbered from half a tick before the first. */
static void add_to_history(struct sampled_thread *thread, const struct stack_entry *stack)
{
    struct tick_audit *audit = &thread->audit;
    uint64_t now_ns = direct_clock_ns(CLOCK_MONOTONIC);
    if (audit->history.count == 0) {
        audit->at_first_tick.wall_ns = now_ns - tick_ns / 2;
        audit->at_first_tick.ticked_ns = thread->last_ticked_ns;
        read_usage(&audit->at_first_tick.cpu_ns, &audit->at_first_tick.sleeps);
    }
    uint32_t number = (uint32_t)((now_ns - audit->at_first_tick.wall_ns) / tick_ns);
    tick_history_add(&audit->history, number, stack->frames, stack->depth);
}

static void observe_without_event(struct sampled_thread *thread, const struct stack_entry *stack)
{
    struct tick_audit *audit = &thread->audit;
    add_to_history(thread, stack);
    uint64_t count = audit->history.count;
    if (count % (count < TICK_HISTORY_SIZE ? EARLY_CHECKS : TICK_HISTORY_SIZE) == 0) {
        enum pattern pattern = pattern_of_ticks(thread);
        audit->ticks_show_lockstep = pattern == PATTERN_CLEAR;
        if (pattern == PATTERN_FAINT && audit->ticks_until_audit > SOONER_IF_FAINT)
            audit->ticks_until_audit /= SOONER_IF_FAINT;
    }
    if (audit->ticks_show_lockstep) {
        audit->need = EVENT_FOR_LOCKSTEP;
        audit->ticks_until_audit = 0;
    } else if (audit->ticks_until_audit > 0 && --audit->ticks_until_audit == 0) {
        audit->need = EVENT_FOR_AUDIT;
    }
}

static void conclude(struct sampled_thread *thread)
{
    struct tick_audit *audit = &thread->audit;
    enum pattern enough = audit->need == EVENT_FOR_LOCKSTEP ? PATTERN_FAINT : PATTERN_CLEAR;
    if (stack_sketches_differ(&audit->on_ticks, &audit->on_overflows) || pattern_of_ticks(thread) >= enough) {
        audit->need = EVENT_FOR_LOCKSTEP;
        audit->ticks_until_audit = AUDIT_IN_LOCKSTEP;
    } else {
        audit->need = EVENT_NOT_NEEDED;
        audit->ticks_until_audit = audit->ticks_after_audit;
        audit->ticks_after_audit *= audit->ticks_after_audit < RAREST_AUDIT ? 4 : 1;
    }
    audit->ticks_show_lockstep = false;
    forget_evidence(audit);
}

static void observe_in_audit(struct sampled_thread *thread, const struct sample *sample,
                             const struct stack_entry *stack)
{
    struct tick_audit *audit = &thread->audit;
    if (sample->on_tick)
        add_to_history(thread, stack);
    /* The event sees only user time, so the ticks in the kernel are left out of the comparison. */
    if (!sample->on_tick || sample->weight_ns == 0)
        stack_sketch_add(sample->on_tick ? &audit->on_ticks : &audit->on_overflows, stack->frames, stack->depth);
    if (audit->on_overflows.samples >= OVERFLOWS_IN_AUDIT && audit->history.count >= TICK_HISTORY_SIZE)
        conclude(thread);
}

bool tick_audit_wants_stack(const struct sampled_thread *thread)
{
    return thread->remote.sends_signal && thread->audit.ticks_until_audit == 0;
}

bool tick_audit_observe(struct sampled_thread *thread, const struct sample *sample, const struct stack_entry *stack)
{
    struct tick_audit *audit = &thread->audit;
    enum event_need need = audit->need;
    if (!thread->remote.sends_signal) {
        if (stack && sample->on_tick && sample->kind == SAMPLE_RUNNING)
            observe_without_event(thread, stack);
    } else if (audit->ticks_until_audit > 0) {
        audit->ticks_until_audit -= sample->on_tick;
    } else if (stack) {
        observe_in_audit(thread, sample, stack);
    }
    return audit->need != need;
}
