#include "collectors/labels/labels.h"

#include <stdlib.h>

#include "base/error.h"
#include "collectors/collector.h"
#include "collectors/timeline.h"
#include "runtime/arena.h"
#include "runtime/histogram.h"
#include "runtime/labels/labels.h"
#include "runtime/thread.h"

#define TEXT_OF(number) #number
#define NUMBER_TEXT(name) TEXT_OF(name)

/* clang-format off */
#define LIMITS_NOTE                                                                                                 \
    "Some labels became " LABEL_OVERFLOW ", because a profile holds at most " NUMBER_TEXT(MAX_LABEL_KEYS) " keys, " \
    NUMBER_TEXT(MAX_VALUES_OF_KEY) " values of one key, " NUMBER_TEXT(MAX_LABELS) " values in all and "             \
    NUMBER_TEXT(MAX_NESTED_SETS) " combinations; label kinds of work, such as routes, and not single requests."
/* clang-format on */

#define PAGE_LABELS 128

struct durations {
    _Atomic uint64_t max;
    _Atomic uint64_t counts[HISTOGRAM_BUCKETS];
};

struct labels_recording {
    _Atomic(struct arena *) arena; /* made by the first block, since most sessions have none */
    _Atomic(void *) pages[SINGLE_LABEL_NUMBERS / PAGE_LABELS]; /* each points to its labels' durations */
    size_t max_memory;
    struct timeline_recording *timeline; /* or NULL */
    uint32_t source;
    bool follows_one_thread;
    _Atomic(const void *) only_thread;
    atomic_bool is_resumed, overflowed, lacked_memory;
};

struct rcu_ptr labels_rcu;

static size_t open_count;

/* ---- Durations ---- */

__attribute__((noinline)) static void *link_anew(struct labels_recording *recording, _Atomic(void *) *link, size_t size)
{
    void *found = *link;
    struct arena *arena = found ? NULL : arena_on_first_use(&recording->arena, recording->max_memory);
    void *created = arena ? arena_allocate(arena, size) : NULL;
    return created && atomic_compare_exchange_strong(link, &found, created) ? created : found;
}

/* What `*link` points to, allocated if it is the first use. NULL past max_memory. */
static inline void *linked(struct labels_recording *recording, _Atomic(void *) *link, size_t size)
{
    void *found = *link;
    return found ? found : link_anew(recording, link, size);
}

static uint64_t count_of(const struct durations *durations)
{
    uint64_t count = 0;
    for (unsigned bucket = 0; durations && bucket < HISTOGRAM_BUCKETS; bucket++)
        count += durations->counts[bucket];
    return count;
}

bool labels_are_watched(const struct labels_recording *recording)
{
    return recording->timeline && recording->timeline->slow_ticks != UINT64_MAX;
}

static inline void add_event(struct timeline_recording *timeline, struct ring_event event,
                             const struct durations *earlier)
{
    struct event_ring *ring = &timeline->ring;
    if (event.value >= timeline->slow_ticks)
        ring_keep_slow(ring, event, ring_would_keep(ring, event.value) ? count_of(earlier) + 1 : 0);
    ring_add(ring, event, 0);
}

void labels_add_block(struct labels_recording *recording, uint32_t single, uint32_t labels, uint64_t start,
                      uint64_t ticks)
{
    if (!recording->is_resumed || (recording->follows_one_thread && recording->only_thread != thread_self()))
        return;
    _Atomic(void *) *page = linked(recording, &recording->pages[single / PAGE_LABELS], PAGE_LABELS * sizeof *page);
    struct durations *durations = page ? linked(recording, &page[single % PAGE_LABELS], sizeof *durations) : NULL;
    if (recording->timeline) {
        struct raw_context context = {.thread = thread_identity(), .labels = labels};
        uint64_t tag = event_tag(recording->source, TIMELINE_LABEL, context);
        add_event(recording->timeline, (struct ring_event){start, ticks, single, tag}, durations);
    }
    if (!durations) {
        labels_note_no_memory(recording);
        return;
    }
    for (uint64_t max = durations->max; ticks > max && !atomic_compare_exchange_weak(&durations->max, &max, ticks);)
        continue;
    durations->counts[histogram_bucket(ticks)]++;
}

void labels_note_overflow(struct labels_recording *recording)
{
    if (!recording->overflowed)
        recording->overflowed = true;
}

void labels_note_no_memory(struct labels_recording *recording)
{
    recording->lacked_memory = true;
}

static uint64_t take(_Atomic uint64_t *value, bool reset)
{
    return reset && *value ? atomic_exchange(value, 0) : *value;
}

static void send_durations(struct raw_sink *sink, uint32_t single, struct durations *durations, bool reset)
{
    struct histogram histogram;
    uint64_t least_max = 0;
    bool is_empty = true;
    for (unsigned bucket = 0; bucket < HISTOGRAM_BUCKETS; bucket++) {
        histogram.counts[bucket] = take(&durations->counts[bucket], reset);
        if (histogram.counts[bucket]) {
            is_empty = false;
            least_max = histogram_middle(bucket);
        }
    }
    /* A block that ends just now may leave its count and its maximum in different periods. */
    uint64_t max = take(&durations->max, reset);
    histogram.max = histogram_bucket(max) == histogram_bucket(least_max) ? max : least_max;
    const struct label_set *label = label_set_by_number(single);
    if (!is_empty)
        sink->label_durations(sink, label->key, label->value, &histogram, ns_per_tick());
}

static bool name_event(void *unused, struct raw_sink *sink, uint64_t single, uint64_t detail, struct raw_event *event)
{
    (void)unused, (void)detail;
    const struct label_set *label = label_set_by_number((uint32_t)single);
    event->name = sink->event_name(sink, label->key, label->value);
    return true;
}

static void snapshot(void *argument, struct raw_sink *sink, bool reset)
{
    struct labels_recording *recording = argument;
    if (recording->timeline)
        timeline_send(recording->timeline, sink, recording->source, name_event, NULL);
    if (recording->arena)
        ticks_measure_rate();
    for (uint32_t first = 0; recording->arena && first < SINGLE_LABEL_NUMBERS; first += PAGE_LABELS) {
        _Atomic(void *) *page = recording->pages[first / PAGE_LABELS];
        for (uint32_t index = 0; page && index < PAGE_LABELS; index++)
            if (page[index])
                send_durations(sink, first + index, page[index], reset);
    }
    if (reset ? atomic_exchange(&recording->overflowed, false) : recording->overflowed)
        sink->note_on(sink, NOTE_DURATIONS, LIMITS_NOTE);
    if (reset ? atomic_exchange(&recording->lacked_memory, false) : recording->lacked_memory)
        sink->note_on(sink, NOTE_DURATIONS,
                      "Some labelled blocks are missing from the durations, for lack of memory; raise max_memory.");
}

/* ---- The collector ---- */

static bool is_wanted(const struct collector_settings *settings)
{
    (void)settings;
    return true;
}

static prof_status open_recording(const struct collector_settings *settings, void **opened)
{
    struct labels_recording *recording = calloc(1, sizeof *recording);
    if (!recording)
        return fail_no_memory();
    recording->max_memory = settings->max_memory;
    recording->timeline = settings->timeline;
    recording->source = timeline_new_source(settings->timeline);
    recording->follows_one_thread = settings->threads == PROF_THREADS_CURRENT;
    blocks_prepare();
    /* A scope's passes gather in one profile, so they share the limits. */
    static const struct collector_settings *last_opened;
    const bool goes_on = settings == last_opened && settings->earlier_ns > 0;
    last_opened = settings;
    /* Not at the last close, when another collector may still be open. */
    if (open_count++ == 0 && !goes_on)
        labels_recycle(&labels_rcu, blocks_keep_labels);
    *opened = recording;
    return PROF_OK;
}

static void resume_recording(void *argument, bool new_pass)
{
    struct labels_recording *recording = argument;
    if (new_pass)
        atomic_store_explicit(&recording->only_thread, thread_self(), memory_order_relaxed);
    atomic_store_explicit(&recording->is_resumed, true, memory_order_release);
    atomic_store_explicit(&labels_rcu.target, recording, memory_order_release);
}

static void pause_recording(void *argument)
{
    struct labels_recording *recording = argument;
    atomic_store_explicit(&recording->is_resumed, false, memory_order_release);
}

/* Not at a pause, since a block begun then may still be open at the resume. */
static void rest(void *recording)
{
    if (labels_rcu.target == recording)
        labels_rcu.target = NULL;
}

static void recycle(void)
{
    labels_recycle(&labels_rcu, blocks_keep_labels);
}

static void close_recording(void *argument)
{
    struct labels_recording *recording = argument;
    open_count--;
    rest(recording);
    if (!rcu_synchronize(&labels_rcu)) {
        if (recording->timeline)
            recording->timeline->has_stuck_writer = true;
        return;
    }
    arena_destroy(recording->arena);
    free(recording);
}

static void abandon_recording(void *argument)
{
    const struct labels_recording *recording = argument;
    rcu_after_fork(&labels_rcu);
    open_count--;
    arena_destroy(recording->arena);
}

const struct collector labels_collector = {
    .name = "labels",
    .measures_nothing = true,
    .is_wanted = is_wanted,
    .open = open_recording,
    .resume = resume_recording,
    .pause = pause_recording,
    .end_pass = rest,
    .snapshot = snapshot,
    .recycle = recycle,
    .close = close_recording,
    .abandon = abandon_recording,
};
