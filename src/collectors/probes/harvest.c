#include "collectors/probes/harvest.h"

#include <stdlib.h>

#include "runtime/labels/labels.h"
#include "runtime/race_checker.h"
#include "unwind/mapping.h"
#include "unwind/modules.h"
#include "unwind/unwind.h"

/* Guarded by the registry's lock. */
static struct call_totals *current_totals;
static uintptr_t current_thread;
static uint64_t unreturned; /* calls since harvest_begin that may have got a return stub, less those that were timed */

static void add_calls(struct call_totals *totals, struct call_key key, uint64_t calls)
{
    struct call_total *total;
    HASH_FIND(hh, totals->calls, &key, sizeof key, total);
    if (!total && (total = calloc(1, sizeof *total))) {
        total->key = key;
        HASH_ADD(hh, totals->calls, key, sizeof key, total);
        if (!HASH_WAS_ADDED(total)) {
            free(total);
            total = NULL;
        }
    }
    totals->failed |= !total;
    if (total)
        total->calls += calls;
}

static void add_durations(struct call_totals *totals, const struct site *site, const struct histogram *ticks)
{
    struct duration_total *total;
    HASH_FIND_PTR(totals->durations, &site, total);
    if (!total && (total = calloc(1, sizeof *total))) {
        total->site = site;
        HASH_ADD_PTR(totals->durations, site, total);
        if (!HASH_WAS_ADDED(total)) {
            free(total);
            total = NULL;
        }
    }
    totals->failed |= !total;
    for (unsigned bucket = 0; total && bucket < HISTOGRAM_BUCKETS; bucket++)
        total->ticks.counts[bucket] += ticks->counts[bucket];
    if (total && ticks->max > total->ticks.max)
        total->ticks.max = ticks->max;
}

void totals_add_overflow(struct call_totals *totals, const struct site *site, uint64_t calls)
{
    add_calls(totals, (struct call_key){.site = site, .caller = CODE_OVERFLOW}, calls);
}

void totals_free(struct call_totals *totals)
{
    struct call_total *call = totals->calls;
    struct duration_total *duration = totals->durations;
    HASH_CLEAR(hh, totals->calls);
    HASH_CLEAR(hh, totals->durations);
    for (struct call_total *next; call; call = next) {
        next = call->hh.next;
        free(call);
    }
    for (struct duration_total *next; duration; duration = next) {
        next = duration->hh.next;
        free(duration);
    }
    totals->failed = false;
}

/* ---- Parts ---- */

static bool is_whole_of(const struct site *part, code_id entry)
{
    const struct site *site = site_at(part->function + (entry - part->entry), entry);
    return site && site->family == part->family && !site->has_whole;
}

/*
 * A part is entered by its function, which has been counted, or else by a caller that has inlined the function's start.
 * After a jump, the two can't be told apart.
 */
static bool continues_call(const struct site *part, const struct edge *edge)
{
    uintptr_t start, end;
    if (code_at(edge->return_address - 1) != edge->caller || unwind_callee(edge->return_address) != part->entry)
        return true;
    return unwind_function_range(edge->return_address - 1, &start, &end) && is_whole_of(part, code_at(start));
}

/* ---- Tables ---- */

static void harvest_calls(struct call_totals *totals, struct thread *thread, struct edge *edge)
{
    uint64_t calls = __atomic_load_n(&edge->calls, __ATOMIC_RELAXED) - edge->harvested;
    edge->harvested += calls;
    if (totals && __atomic_load_n(&edge->return_stub, __ATOMIC_RELAXED) > STUB_NONE)
        unreturned += calls;
    const struct site *site = calls && totals ? site_of((site_word)edge->key) : NULL;
    if (!site || !site->is_counted)
        return;
    if (site->has_whole && edge->verdict == EDGE_UNJUDGED)
        edge->verdict = continues_call(site, edge) ? EDGE_CONTINUES_CALL : EDGE_IS_CALL;
    if (site->has_whole && edge->verdict == EDGE_CONTINUES_CALL)
        return;
    struct call_key key = {site, edge->caller, thread_identity_of(thread), (uint32_t)(edge->key >> 32)};
    labels_keep(key.labels);
    add_calls(totals, key, calls);
}

static void harvest_durations(struct call_totals *totals, const struct site *site, struct call_durations *durations)
{
    uint64_t count = __atomic_load_n(&durations->count, __ATOMIC_ACQUIRE);
    if (count == durations->harvested_count)
        return;
    if (totals)
        unreturned -= count - durations->harvested_count;
    durations->harvested_count = count;
    struct histogram fresh = {.max = __atomic_exchange_n(&durations->ticks.max, 0, __ATOMIC_RELAXED)};
    for (unsigned bucket = 0; bucket < HISTOGRAM_BUCKETS; bucket++) {
        fresh.counts[bucket] =
            __atomic_load_n(&durations->ticks.counts[bucket], __ATOMIC_RELAXED) - durations->harvested[bucket];
        durations->harvested[bucket] += fresh.counts[bucket];
        /* The last harvest may have taken the maximum of a call that it came too early to count. */
        if (fresh.counts[bucket] && bucket > histogram_bucket(fresh.max))
            fresh.max = histogram_middle(bucket);
    }
    if (totals && site->is_counted)
        add_durations(totals, site, &fresh);
}

static struct edge *edges_of(struct thread *thread)
{
    return ((struct call_table *)thread_part_of(thread, &call_table_part))->newest;
}

static struct call_durations *durations_owned_by(const struct edge *edge)
{
    return edge->return_address == NO_CALLER ? __atomic_load_n(&edge->durations, __ATOMIC_ACQUIRE) : NULL;
}

static void harvest_thread(struct thread *thread)
{
    bool is_wanted = current_thread == EVERY_THREAD || current_thread == (uintptr_t)thread->owner;
    struct call_totals *totals = is_wanted ? current_totals : NULL;
    for (struct edge *edge = edges_of(thread); edge; edge = edge->older) {
        harvest_calls(totals, thread, edge);
        if (durations_owned_by(edge))
            harvest_durations(totals, site_of((site_word)edge->key), edge->durations);
    }
}

static void restart_numbering(struct thread *thread)
{
    for (struct edge *edge = edges_of(thread); edge; edge = edge->older)
        if (durations_owned_by(edge))
            RACING(edge->durations->count_at_start = edge->durations->harvested_count);
}

static void on_thread_removed(struct thread *thread)
{
    if (own_call_table && own_call_table->thread == thread) {
        struct call_table *table = own_call_table;
        edges_let_go();
        table->is_claimed = false;
    }
    if (current_totals) {
        harvest_thread(thread);
        restart_numbering(thread);
    }
}

void harvest_prepare(void)
{
    thread_part_reserve(&call_table_part, on_thread_removed);
}

void harvest_begin(struct call_totals *totals, uintptr_t thread)
{
    thread_registry_lock();
    FOR_EACH_THREAD_ENTRY(each) {
        harvest_thread(each);
        for (struct edge *edge = edges_of(each); edge; edge = edge->older)
            __atomic_store_n(&edge->untimed_key, probe_control.timed_thread ? 0 : edge->key, __ATOMIC_RELAXED);
        ((struct call_table *)thread_part_of(each, &call_table_part))->is_full = false;
    }
    current_totals = totals;
    current_thread = thread;
    unreturned = 0;
    thread_registry_unlock();
}

bool harvest_saw_every_return(void)
{
    return unreturned == 0;
}

void harvest_restart_numbering(void)
{
    thread_registry_lock();
    FOR_EACH_THREAD_ENTRY(thread)
        restart_numbering(thread);
    thread_registry_unlock();
}

void harvest_switch(struct call_totals *next)
{
    thread_registry_lock();
    FOR_EACH_THREAD(thread)
        harvest_thread(thread);
    current_totals = next;
    thread_registry_unlock();
}

void harvest_take_back(struct call_totals *totals)
{
    thread_registry_lock();
    for (const struct call_total *total = totals->calls; total; total = total->hh.next)
        add_calls(current_totals, total->key, total->calls);
    for (const struct duration_total *total = totals->durations; total; total = total->hh.next)
        add_durations(current_totals, total->site, &total->ticks);
    current_totals->failed |= totals->failed;
    thread_registry_unlock();
    totals_free(totals);
}

void harvest_renew_callers(void)
{
    thread_registry_lock();
    FOR_EACH_THREAD_ENTRY(thread) {
        harvest_thread(thread);
        for (struct edge *edge = edges_of(thread); edge; edge = edge->older)
            if (edge->caller && module_may_unload(code_module(edge->caller)))
                edge->caller = code_at(edge->return_address - 1);
    }
    thread_registry_unlock();
}

void harvest_after_fork(void)
{
    current_totals = NULL;
    FOR_EACH_THREAD_ENTRY(thread) {
        struct call_table *table = thread_part_of(thread, &call_table_part);
        table->is_claimed = table == own_call_table;
        table->is_writing = false;
        table->writer = (struct ring_writer){0};
    }
}
