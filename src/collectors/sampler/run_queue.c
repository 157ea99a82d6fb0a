#include "collectors/sampler/run_queue.h"

#include <stdlib.h>
#include <string.h>

#include "runtime/task_file.h"

/* A delay of less than this part of a round is not worth a look at /proc's longer file. */
#define NEGLIGIBLE_PART 20

#define PIECES_IN_SLOW_BLOCK 4
#define MOST_PIECES 32

/* The second of three numbers. The kernel adds to it when the thread gets a CPU. */
static bool read_run_delay(const struct sampled_thread *thread, uint64_t *ns)
{
    char text[96], *rest;
    if (task_file_read(thread->tid, "schedstat", text, sizeof text) <= 0)
        return false;
    strtoull(text, &rest, 10);
    *ns = strtoull(rest, &rest, 10);
    return strtoull(rest, NULL, 10) > 0; /* all are 0 where the kernel keeps no count */
}

static uint64_t number_after(const char *text, const char *key)
{
    const char *found = strstr(text, key);
    return found ? strtoull(found + strlen(key), NULL, 10) : 0;
}

/* A thread joins the run queue once for each time that it slept, and once for each time that it was preempted. */
static void update_wakeup_share(struct sampled_thread *thread)
{
    static char status[4096];
    struct wall_view *view = &thread->wall;
    if (!view->wait || view->switches_at_cpu_ns == view->cpu_ns ||
        task_file_read(thread->tid, "status", status, sizeof status) <= 0)
        return;
    view->switches_at_cpu_ns = view->cpu_ns;
    uint64_t sleeps = minus_or_zero(number_after(status, "\nvoluntary_ctxt_switches:"), view->sleeps);
    uint64_t preemptions = minus_or_zero(number_after(status, "\nnonvoluntary_ctxt_switches:"), view->preemptions);
    view->sleeps += sleeps;
    view->preemptions += preemptions;
    if (sleeps + preemptions > 0)
        view->wakeup_share = (double)sleeps / (double)(sleeps + preemptions);
}

/* The rounds in which it was queueing already were taken for more of the wait. Returns their time. */
static uint64_t charge_to_wait(struct stack_entry *totals, struct wall_view *view, uint64_t queued_ns)
{
    uint64_t mistaken_ns = queued_ns < view->presumed_ns ? queued_ns : view->presumed_ns;
    view->wait->values[VALUE_QUEUED_NS] += queued_ns;
    if (mistaken_ns > view->wait->values[VALUE_WEIGHT_NS])
        return mistaken_ns;
    view->presumed_ns -= mistaken_ns;
    view->wait->values[VALUE_WEIGHT_NS] -= mistaken_ns;
    totals->values[TOTAL_RUNNABLE_NS] += mistaken_ns;
    return mistaken_ns;
}

/* The part of the delay that fell while the recording was resumed, in proportion. */
static uint64_t take_run_delay(struct recording *recording, struct sampled_thread *thread)
{
    struct wall_view *view = &thread->wall;
    uint64_t total_ns, now_ns = clock_ns(CLOCK_MONOTONIC);
    if (!read_run_delay(thread, &total_ns))
        return 0;
    recording->has_run_delay = true;
    double delay = view->run_delay_at_ns ? (double)minus_or_zero(total_ns, view->run_delay_ns) : 0;
    double recorded_share = (double)view->weight_since_ns / (double)(now_ns - view->run_delay_at_ns);
    view->run_delay_ns = total_ns;
    view->run_delay_at_ns = now_ns;
    view->weight_since_ns = 0;
    return (uint64_t)(delay * (recorded_share < 1 ? recorded_share : 1));
}

/* The stack is that of its last wait or its last sample, whichever is newer. */
static void add_queueing_event(struct recording *recording, struct sampled_thread *thread, uint64_t queued_ns,
                               uint64_t weight_ns)
{
    struct wall_view *view = &thread->wall;
    /* The first look at an overdue thread may learn of queueing from before its block. */
    if (view->looked_at_ns)
        queued_ns = lesser(queued_ns, 2 * weight_ns);
    if (!recording->timeline || (view->unplaced_ns += queued_ns) <= weight_ns / NEGLIGIBLE_PART)
        return;
    const struct stack_entry *entry = thread->last_source == recording->source ? thread->last_entry : view->wait;
    const code_id unsampled = CODE_UNSAMPLED;
    if (!entry || entry->frames[0] == CODE_OVERHEAD)
        entry = stack_table_find(
            recording->table, (struct stack_key){thread_identity_of(thread->entry), 0, SAMPLE_RUNNING}, &unsampled, 1);
    /* Where CPUs are short, so are the wall sampler's turns, and a whole block may lie between two. */
    uint64_t slow_ns = recording->settings->slow_ns;
    uint64_t pieces = slow_ns ? lesser(1 + view->unplaced_ns * PIECES_IN_SLOW_BLOCK / slow_ns, MOST_PIECES) : 1;
    for (uint64_t piece = pieces; piece-- > 0;)
        add_event(recording, recording->source, entry, STATE_QUEUED, view->unplaced_ns / pieces,
                  weight_ns / pieces * piece);
    view->unplaced_ns = 0;
}

static void book(struct recording *recording, struct sampled_thread *thread, uint64_t queued_ns, uint64_t weight_ns)
{
    struct stack_entry *totals = recording_totals(recording, thread_identity_of(thread->entry));
    totals->values[TOTAL_RUN_DELAY_NS] += queued_ns;
    uint64_t after_wakeups_ns = thread->wall.wait ? (uint64_t)((double)queued_ns * thread->wall.wakeup_share) : 0;
    uint64_t mistaken_ns = after_wakeups_ns > 0 ? charge_to_wait(totals, &thread->wall, after_wakeups_ns) : 0;
    thread->queued_ns += queued_ns - after_wakeups_ns;
    add_queueing_event(recording, thread, queued_ns - mistaken_ns, weight_ns);
}

void run_queue_account_stall(struct recording *recording, struct sampled_thread *thread, uint64_t weight_ns)
{
    thread->wall.run_delay_ns += weight_ns;
    update_wakeup_share(thread);
    book(recording, thread, weight_ns, weight_ns);
}

void run_queue_account(struct recording *recording, struct sampled_thread *thread, uint64_t weight_ns)
{
    uint64_t queued_ns = take_run_delay(recording, thread);
    if (queued_ns == 0)
        return;
    if (queued_ns > weight_ns / NEGLIGIBLE_PART)
        update_wakeup_share(thread);
    book(recording, thread, queued_ns, weight_ns);
}
