/*
 * The one interface behind which every collector sits.
 *
 * A recording is opened paused, then resumed and paused any number of times. Several may be open at once, since a
 * scope that runs again keeps its own between passes, but at most one is resumed. The session calls one of these
 * functions at a time, from any thread, with that thread's profiler_depth raised and cancellation off.
 */
#pragma once
#include "prof.h"
#include "runtime/raw.h"

/* Everything is resolved: no field is unset, and the mode is not PROF_MODE_AUTO. It outlives the recording. */
struct collector_settings {
    prof_mode mode;
    prof_clock clock;
    prof_engine engine;
    prof_threads threads; /* PROF_THREADS_CURRENT is the thread that last resumed with `new_pass` */
    int32_t hz;
    uint32_t collect;
    uint64_t heap_interval;
    size_t max_memory;
    bool latency;
    bool is_app_wide; /* the run may be very long or very brief, so a low cost matters more than a dense start */
    /* The focus function's code, so that the tracer can save work. The session filters the finished profile. */
    const struct code_range *focus;
    size_t focus_count;
    struct probe_search *probes; /* NULL unless the option is set */
    uint64_t earlier_ns;         /* time that earlier passes of this scope have recorded, for the adaptive rate */
    struct timeline_recording *timeline; /* see timeline.h; NULL if there is none */
    uint64_t slow_ns;                    /* 0 unless blocks are watched */
    const char *pass_name;               /* for the timeline; it may change between snapshots */
};

struct collector {
    const char *name;
    bool measures_nothing; /* it only adds to what others measure, and is no reason to go on without them */
    bool times_every_call; /* it would charge the reading of the session's clocks to the program, so runs inside them */

    /* Whether these settings call for it. */
    bool (*is_wanted)(const struct collector_settings *settings);

    /* May be NULL. Whether the user asked for it by name, so that the session must fail if it can't work. */
    bool (*is_required)(const struct collector_settings *settings, bool mode_was_named);

    /* May be NULL. It can't work, and changes the settings so that a later row of the table takes its place. */
    void (*fall_back)(struct collector_settings *settings);

    /* May be NULL. The mode in which it can best record the code at this address, or PROF_MODE_AUTO. */
    prof_mode (*suggest_mode)(const void *return_address);

    /* Checks that it can work and gets ready. A failure's message gives the cause and the cure. */
    prof_status (*open)(const struct collector_settings *settings, void **recording);

    /* These two are what a further pass of a scope costs. `new_pass` is false when prof_resume is the caller. */
    void (*resume)(void *recording, bool new_pass);
    void (*pause)(void *recording);

    /* May be NULL. Follows the pause that ends a pass, and so no prof_resume will. */
    void (*end_pass)(void *recording);

    /*
     * Sends everything so far, paused or not, without losing what happens meanwhile. With `reset`, the next snapshot
     * leaves that out, and its memory is reused; open frames and live blocks carry over.
     */
    void (*snapshot)(void *recording, struct raw_sink *sink, bool reset);

    /* May be NULL. Follows the snapshots that end a period, if no other recording is open: see current_period. */
    void (*recycle)(void);

    /* May be NULL. The calling thread's time between the two goes on a snapshot, and is not the program's. */
    void (*begin_own_work)(void);
    void (*end_own_work)(void);

    /* The recording is paused. */
    void (*close)(void *recording);

    /*
     * May be NULL. In a forked child, in place of pause and close: stops and unmaps the parent's recording, whatever
     * state it was in. It calls neither malloc nor free, since a sanitizer's allocator may be locked there.
     */
    void (*abandon)(void *recording);
};
