#include "collectors/heap/curves.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "base/fork.h"
#include "collectors/heap/sampling.h"
#include "process/background.h"
#include "runtime/task_file.h"

#define INTERVAL_NS (5 * NS_PER_MS)

/* A change of less than this part is left out, unless it is to a new height. */
#define VISIBLE_PART 256

/* A level curve is written this often all the same, since the ring drops old events. */
#define REPEAT_NS NS_PER_S

enum curve_id {
    LIVE_HEAP,
    RESIDENT_SIZE,
    CURVE_COUNT
};

struct reading {
    uint64_t bytes, ticks;
};

struct curve {
    struct reading last; /* that was written; with no ticks, the next is written whatever it is */
    uint64_t height;
};

struct heap_curves {
    struct timeline_recording *timeline;
    struct heap_levels *levels;
    uint32_t source;
    bool is_resumed, lacks_resident_size;
    struct curve curves[CURVE_COUNT];
    uint64_t resident_ticks, resident_count; /* when it was last read, and how often */
    uint64_t most_resident;                  /* as the kernel had it then */
};

/* Many scopes may be open between their passes, but one records at a time. So they share a thread. */
static struct {
    struct background *thread; /* NULL if it could not be started */
    unsigned users;
    pthread_mutex_t lock;       /* of the rest, and of every curve */
    struct heap_curves *latest; /* to be resumed */
    bool is_resting;
} reader = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void write_reading(struct heap_curves *curves, enum curve_id id, struct reading reading, bool is_needed)
{
    struct curve *curve = &curves->curves[id];
    uint64_t last = curve->last.bytes, change = reading.bytes > last ? reading.bytes - last : last - reading.bytes;
    if (!is_needed && curve->last.ticks && change <= last / VISIBLE_PART && reading.bytes <= curve->height)
        return;
    uint64_t earliest = curve->last.ticks + ticks_of_ns(4) + 1; /* points in one nanosecond would lose their order */
    reading.ticks = reading.ticks > earliest ? reading.ticks : earliest;
    uint64_t tag = event_tag(curves->source, TIMELINE_COUNTER, (struct raw_context){0});
    ring_add(&curves->timeline->ring, (struct ring_event){reading.ticks, reading.bytes, id, tag}, 0);
    curve->last = reading;
    curve->height = reading.bytes > curve->height ? reading.bytes : curve->height;
}

static bool is_due_again(const struct curve *curve, uint64_t now)
{
    return ticks_between(curve->last.ticks, now) > ticks_of_ns(REPEAT_NS);
}

static uint64_t bytes_of(int64_t level)
{
    return level > 0 ? weight_rounded((uint64_t)level, WEIGHT_BYTE_BITS) : 0;
}

/* Without ticks, it has not moved since it was last taken. */
static struct reading take_extreme(struct curve_point *extreme, int64_t level)
{
    uint64_t bytes = bytes_of(atomic_exchange(&extreme->level, level));
    return (struct reading){bytes, atomic_exchange(&extreme->ticks, 0)};
}

/* Returns when the heap was highest, or 0 if it has not risen. */
static uint64_t write_heap(struct heap_curves *curves, uint64_t now, bool is_needed)
{
    struct heap_levels *levels = curves->levels;
    int64_t level = levels->latest.level;
    struct reading latest = {bytes_of(level), atomic_exchange(&levels->latest.ticks, 0)};
    struct reading high = take_extreme(&levels->highest, level), low = take_extreme(&levels->lowest, level);
    if (!high.ticks && high.bytes > curves->curves[LIVE_HEAP].last.bytes) /* its thread has yet to give the time */
        high.ticks = now;
    struct reading in_order[] = {high.ticks < low.ticks ? high : low, high.ticks < low.ticks ? low : high, latest};
    for (size_t index = 0; curves->is_resumed && index < 3; index++)
        if (in_order[index].ticks)
            write_reading(curves, LIVE_HEAP, in_order[index], false);
    write_reading(curves, LIVE_HEAP, (struct reading){latest.bytes, now},
                  is_needed || is_due_again(&curves->curves[LIVE_HEAP], now));
    return high.ticks;
}

/* The second figure of statm is the resident size in pages. */
static uint64_t read_resident_size(void)
{
    char text[64];
    const char *second = task_file_read(gettid(), "statm", text, sizeof text) > 0 ? strchr(text, ' ') : NULL;
    return second ? strtoul(second, NULL, 10) * (uint64_t)getpagesize() : 0;
}

/* The kernel keeps the highest size so far, which shows a spike between two readings, though not its moment. */
static void write_resident_size(struct heap_curves *curves, uint64_t now, uint64_t heap_high_ticks, bool is_needed)
{
    struct rusage usage;
    uint64_t most = getrusage(RUSAGE_SELF, &usage) == 0 ? (uint64_t)usage.ru_maxrss * 1024 : 0;
    uint64_t bytes = read_resident_size(), before = curves->resident_ticks;
    if (curves->is_resumed && bytes && most > curves->most_resident && most > bytes + bytes / VISIBLE_PART)
        write_reading(curves, RESIDENT_SIZE,
                      (struct reading){most, heap_high_ticks ? heap_high_ticks : before + (now - before) / 2}, false);
    if (bytes)
        write_reading(curves, RESIDENT_SIZE, (struct reading){bytes, now},
                      is_needed || is_due_again(&curves->curves[RESIDENT_SIZE], now));
    curves->lacks_resident_size |= !bytes;
    curves->most_resident = most;
    curves->resident_ticks = now;
    curves->resident_count++;
}

static void write_both(struct heap_curves *curves, bool is_needed)
{
    uint64_t now = ticks_now();
    write_resident_size(curves, now, write_heap(curves, now, is_needed), is_needed);
}

/* On a thread of the program's, reading a file takes longer than many a pass of a scope. */
static void write_at_edge(struct heap_curves *curves)
{
    uint64_t now = ticks_now();
    if (curves->resident_count < 2 || ticks_between(curves->resident_ticks, now) > ticks_of_ns(INTERVAL_NS))
        write_both(curves, true);
    else
        write_heap(curves, now, false);
}

static uint64_t take_step(void *unused)
{
    (void)unused;
    pthread_mutex_lock(&reader.lock);
    struct heap_curves *curves = reader.latest;
    if (curves && curves->is_resumed)
        write_both(curves, false);
    /* Between the passes of a busy scope it goes on, which spares each of them a wake-up. */
    bool rests = !curves || (!curves->is_resumed &&
                             ticks_between(curves->resident_ticks, ticks_now()) > ticks_of_ns(4 * INTERVAL_NS));
    reader.is_resting = rests;
    pthread_mutex_unlock(&reader.lock);
    return rests ? BACKGROUND_UNTIL_WOKEN : INTERVAL_NS;
}

static void dismiss_reader(void)
{
    background_stop(__atomic_exchange_n(&reader.thread, NULL, __ATOMIC_SEQ_CST));
    reader.is_resting = false;
}

static void after_fork_in_child(void)
{
    dismiss_reader();
    reader.users = 0;
    reader.latest = NULL;
    pthread_mutex_init(&reader.lock, NULL);
}

struct heap_curves *curves_open(struct timeline_recording *timeline, struct heap_levels *levels)
{
    static const struct fork_handlers handlers = {.in_child = after_fork_in_child};
    struct heap_curves *curves = fork_listen(&handlers) ? malloc(sizeof *curves) : NULL;
    if (!curves)
        return NULL;
    *curves = (struct heap_curves){.timeline = timeline, .levels = levels, .source = timeline_new_source(timeline)};
    reader.users++;
    struct background *started;
    if (!reader.thread && background_start("prof-memory", take_step, NULL, &started) == PROF_OK)
        reader.thread = started;
    return curves;
}

void curves_resume(struct heap_curves *curves)
{
    pthread_mutex_lock(&reader.lock);
    write_at_edge(curves);
    curves->is_resumed = true;
    reader.latest = curves;
    if (reader.is_resting)
        background_wake(reader.thread);
    reader.is_resting = false;
    pthread_mutex_unlock(&reader.lock);
}

void curves_pause(struct heap_curves *curves)
{
    pthread_mutex_lock(&reader.lock);
    write_at_edge(curves);
    curves->is_resumed = false;
    pthread_mutex_unlock(&reader.lock);
}

static bool resolve(void *unused, struct raw_sink *sink, uint64_t id, uint64_t detail, struct raw_event *event)
{
    (void)unused, (void)detail;
    event->name = sink->event_name(sink, NULL, id == LIVE_HEAP ? "live heap" : "resident size");
    return true;
}

void curves_send(struct heap_curves *curves, struct raw_sink *sink, bool reset)
{
    pthread_mutex_lock(&reader.lock);
    if (reset && curves->is_resumed)
        write_both(curves, true);
    timeline_send(curves->timeline, sink, curves->source, resolve, NULL);
    if (curves->lacks_resident_size)
        sink->note_on(sink, NOTE_LOST,
                      "The timeline lacks some or all of the resident size, which is read from /proc.");
    if (!reader.thread)
        sink->note_on(sink, NOTE_LOST,
                      "The curves of memory have only a few points, because no thread could be started to read them.");
    if (reset) {
        memset(curves->curves, 0, sizeof curves->curves);
        curves->lacks_resident_size = false;
    }
    if (reset && curves->is_resumed)
        write_both(curves, true);
    pthread_mutex_unlock(&reader.lock);
}

void curves_close(struct heap_curves *curves)
{
    if (!curves)
        return;
    pthread_mutex_lock(&reader.lock);
    reader.latest = reader.latest == curves ? NULL : reader.latest;
    pthread_mutex_unlock(&reader.lock);
    if (--reader.users == 0)
        dismiss_reader();
    free(curves);
}
