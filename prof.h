/*
 * libprof: an in-process profiler for C and C++ on Linux.
 *
 *     void test_parse(void)
 *     {
 *         PROFILE_SCOPE("parse.prof");
 *         parse(text);
 *     }
 *
 * A session is one recording, from its start to its stop. A process runs one at a time, and it covers all threads.
 * The macros that most programs need are at the end of this file.
 *
 * Every function is thread-safe and preserves errno, but none may be called from a signal handler. With -DPROF_DISABLE
 * everything here does nothing, and the library need not be linked. Names that end in an underscore are private.
 */
#ifndef PROF_H
#define PROF_H

/* gcc and clang take everything here in C89 too, but -pedantic would complain of each extension. */
#if !defined(__cplusplus) && !defined(__STDC_VERSION__)
#pragma GCC system_header
#endif

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Types. Zero always means "not set", so that the environment or the config file may decide. ---- */

typedef enum prof_status {
    PROF_OK = 0,
    PROF_ERR_RUNNING,     /* another session is already running */
    PROF_ERR_NOT_RUNNING, /* there is no session to act on */
    PROF_ERR_INVALID,     /* a bad option, name or argument */
    PROF_ERR_IO,          /* a file or folder can't be used */
    PROF_ERR_UNAVAILABLE, /* this machine, build or profile can't do what was asked */
    PROF_ERR_NOMEM,
    PROF_ERR_OVER_BUDGET /* only from the budgets of prof_test.h */
} prof_status;

typedef enum prof_mode {
    PROF_MODE_AUTO = 1, /* trace a scope in code built with -finstrument-functions, else sample */
    PROF_MODE_SAMPLE,   /* interrupt the threads and record their stacks; needs no special build */
    PROF_MODE_TRACE,    /* count and time calls through the compiler's hooks */
    PROF_MODE_COUNT     /* exact calls from the hooks, time from the sampler */
} prof_mode;

typedef enum prof_clock {
    PROF_CLOCK_CPU = 1,
    PROF_CLOCK_WALL /* includes time spent waiting */
} prof_clock;

typedef enum prof_engine {
    PROF_ENGINE_AUTO = 1, /* the best that works here */
    PROF_ENGINE_PERF,     /* a perf event for each thread; can sample faster than the kernel's tick */
    PROF_ENGINE_TIMER,    /* a CPU timer for each thread */
    PROF_ENGINE_ITIMER    /* SIGPROF at a fixed rate; works even where threads can have no timers */
} prof_engine;

typedef enum prof_threads {
    PROF_THREADS_ALL = 1,
    PROF_THREADS_CURRENT /* only the thread that starts the session */
} prof_threads;

typedef enum prof_switch {
    PROF_ON = 1,
    PROF_OFF
} prof_switch;

typedef enum prof_metric {
    PROF_METRIC_TIME = 1, /* nanoseconds */
    PROF_METRIC_SAMPLES,
    PROF_METRIC_CALLS,
    PROF_METRIC_ALLOC_BYTES,
    PROF_METRIC_ALLOC_COUNT,
    PROF_METRIC_LIVE_BYTES, /* allocated during the session and not freed by its end */
    PROF_METRIC_LIVE_COUNT,
    PROF_METRIC_LOCK_WAIT, /* nanoseconds */
    PROF_METRIC_LOCK_COUNT,
    PROF_METRIC_INSTRUCTIONS,
    PROF_METRIC_PEAK_BYTES,      /* live at the moment when the heap was highest */
    PROF_METRIC_TEMPORARY_COUNT, /* blocks that their thread freed before it allocated again */
    PROF_METRIC_LOCK_BLAME       /* the nanoseconds of LOCK_WAIT, charged to the stack that released the lock */
} prof_metric;

/* Bits of prof_options.collect. */
#define PROF_COLLECT_TIME 1u
#define PROF_COLLECT_HEAP 2u
#define PROF_COLLECT_LOCKS 4u
#define PROF_COLLECT_INSTRUCTIONS 8u

/* The default of prof_options.hz: sample fast at first, then slow down. */
#define PROF_HZ_ADAPTIVE (-1)

/* A finished profile in memory. */
typedef struct prof_profile prof_profile;

/*
 * Make one with PROF_OPTIONS. Strings must stay valid until the session has started. Later releases only add fields.
 * A field that is not set takes its value from the variable PROF_<NAME>, then the config file, then the default.
 */
typedef struct prof_options {
    size_t size;            /* sizeof(prof_options) as the caller was compiled */
    const char *output;     /* a path, or "-"; %p is the pid, %t the time, %n a sequence number */
    const char *dir;        /* the folder for a relative output; created if missing */
    const char *format;     /* such as "text" or "pprof,html"; by default the output's extension decides */
    const char *focus;      /* keep only stacks that contain this function */
    prof_status *status;    /* receives the status of the start, and later of a scope's or prof_call's end */
    prof_profile **result;  /* receives the profile at the end (NULL until then); the caller frees it */
    uint64_t heap_interval; /* average bytes between heap samples; 1 records every allocation */
    uint64_t max_memory;    /* the most bytes to use for recording */
    uint64_t min_duration;  /* nanoseconds: a shorter session writes no file */
    prof_mode mode;
    prof_clock clock;
    prof_engine engine;
    prof_threads threads;
    prof_metric metric;       /* for formats that hold one metric */
    uint32_t collect;         /* PROF_COLLECT_* bits */
    int32_t hz;               /* samples per second in each thread */
    prof_switch latency;      /* report percentiles of each traced or probed function's call times */
    uint64_t timeline_memory; /* the most bytes to use for the timeline; the newest events are kept */
    uint64_t slow;            /* nanoseconds: keep and explain each pass, zone or label that lasts longer */
    prof_switch timeline;     /* keep events with their times */
    const char *probe;        /* count the calls of these functions, such as "parse,json_*"; needs no special build */
} prof_options;

typedef enum prof_log_level {
    PROF_LOG_ERROR = 1,
    PROF_LOG_WARNING,
    PROF_LOG_INFO
} prof_log_level;

/* Receives one sentence with no line end. It may be called from any thread, and must not start or stop a session. */
typedef void (*prof_logger)(prof_log_level level, const char *message, void *context);

/* Where a scope is in the source. */
typedef struct prof_place_ {
    const char *file;
    const char *function;
    int line;
    int names_output; /* the output is named after the function */
} prof_place_;

/* An open PROFILE_ZONE. */
typedef struct prof_zone_ {
    const char *name;
    uint64_t start; /* 0 if no session was running */
} prof_zone_;

/* Keeps a function out of tracing: PROF_NO_TRACE static int tiny(int x) { ... } */
#define PROF_NO_TRACE __attribute__((no_instrument_function))

#ifndef PROF_DISABLE

#pragma GCC visibility push(default)

/* ---- Sessions. On failure, prof_last_error() names the cause and it is logged. ---- */

/* Sets an option from text, as a config file would. `value` must stay valid until the session has started. */
prof_status prof_options_set(prof_options *options, const char *key, const char *value);

/* Starts a session. `options` may be NULL. The options and the output's folder are checked now. */
prof_status prof_start(const prof_options *options);

/* Ends the session, whoever started it, and writes it. */
prof_status prof_stop(void);

/* Ends the session and writes nothing. */
prof_status prof_discard(void);

/* Stops recording until prof_resume. Pauses don't nest, and a paused session is still running. */
prof_status prof_pause(void);
prof_status prof_resume(void);

/* Writes everything recorded so far, and keeps recording. */
prof_status prof_flush(void);

/* Profiles one call. If the session can't start, `function` is not called. */
prof_status prof_call(const prof_options *options, void (*function)(void *), void *argument);

bool prof_is_running(void);

/* ---- The whole application ---- */

/* Reads the config file and the environment, and starts profiling if they enable it. NULL means $PROF_CONFIG. */
prof_status prof_app_start(const char *config_path);

/* Ends and writes the app-wide session, but no other. Also returns PROF_OK if there is none. */
prof_status prof_app_stop(void);

/* Whether the settings in force enable app-wide profiling. */
bool prof_is_enabled(void);

/* ---- Errors ---- */

/* This thread's last failure, or "". The text lasts until the thread's next call into the library. */
const char *prof_last_error(void);

/* Replaces the logger. NULL brings back the default, which writes to standard error. */
void prof_set_logger(prof_logger logger, void *context);

/* ---- Profiles in memory. `function` is a name, "file.c:name", or NULL for the whole profile. ---- */

/* The cost of a function together with what it calls. For PROF_METRIC_CALLS, how often it was called. */
prof_status prof_profile_total(const prof_profile *profile, const char *function, prof_metric metric, uint64_t *value);

/* The cost of a function's own code. */
prof_status prof_profile_self(const prof_profile *profile, const char *function, prof_metric metric, uint64_t *value);

/* `output` and `format` are as in prof_options; `format` may be NULL. */
prof_status prof_profile_write(const prof_profile *profile, const char *output, const char *format);

/* Accepts NULL. */
void prof_profile_free(prof_profile *profile);

/* Used by the macros. Each end function ignores a token whose session or label is already over. */
uint64_t prof_scope_begin_(const prof_options *options, const prof_place_ *place);
void prof_scope_end_(const uint64_t *token);
uint64_t prof_label_begin_(const char *key, const char *value);
void prof_label_end_(uint64_t token);
uint64_t prof_zone_begin_(void);
void prof_zone_end_(const char *name, uint64_t start);
extern int prof_labels_wanted_; /* and zones */

#pragma GCC visibility pop

#define PROF_INLINE_ static __inline__ __attribute__((always_inline, unused)) PROF_NO_TRACE

PROF_INLINE_ uint64_t prof_label_enter_(const char *key, const char *value)
{
    return __builtin_expect(__atomic_load_n(&prof_labels_wanted_, __ATOMIC_RELAXED), 0) ? prof_label_begin_(key, value)
                                                                                        : 0;
}

PROF_INLINE_ void prof_label_leave_(const uint64_t *token)
{
    if (*token)
        prof_label_end_(*token);
}

PROF_INLINE_ uint64_t prof_zone_enter_(void)
{
    return __builtin_expect(__atomic_load_n(&prof_labels_wanted_, __ATOMIC_RELAXED), 0) ? prof_zone_begin_() : 0;
}

PROF_INLINE_ void prof_zone_leave_(const prof_zone_ *zone)
{
    if (zone->start)
        prof_zone_end_(zone->name, zone->start);
}

#else /* PROF_DISABLE */

#define PROF_INLINE_ static __inline__ __attribute__((always_inline, unused)) PROF_NO_TRACE
#define PROF_UNUSED_ __attribute__((unused))

/* clang-format off */
PROF_INLINE_ prof_status prof_start(const prof_options *options)
{
    if (options && options->status)
        *options->status = PROF_ERR_UNAVAILABLE;
    if (options && options->result)
        *options->result = NULL;
    return PROF_ERR_UNAVAILABLE;
}
PROF_INLINE_ prof_status prof_call(const prof_options *options, void (*function)(void *), void *argument)
{
    prof_start(options);
    function(argument); /* the program's work is never compiled out */
    return PROF_OK;
}
PROF_INLINE_ prof_status prof_options_set(PROF_UNUSED_ prof_options *options, PROF_UNUSED_ const char *key,
                                          PROF_UNUSED_ const char *value) { return PROF_OK; }
PROF_INLINE_ prof_status prof_stop(void) { return PROF_ERR_UNAVAILABLE; }
PROF_INLINE_ prof_status prof_discard(void) { return PROF_ERR_UNAVAILABLE; }
PROF_INLINE_ prof_status prof_pause(void) { return PROF_ERR_UNAVAILABLE; }
PROF_INLINE_ prof_status prof_resume(void) { return PROF_ERR_UNAVAILABLE; }
PROF_INLINE_ prof_status prof_flush(void) { return PROF_ERR_UNAVAILABLE; }
PROF_INLINE_ bool prof_is_running(void) { return false; }
PROF_INLINE_ prof_status prof_app_start(PROF_UNUSED_ const char *config_path) { return PROF_OK; }
PROF_INLINE_ prof_status prof_app_stop(void) { return PROF_OK; }
PROF_INLINE_ bool prof_is_enabled(void) { return false; }
PROF_INLINE_ const char *prof_last_error(void) { return "Profiling was compiled out with PROF_DISABLE"; }
PROF_INLINE_ void prof_set_logger(PROF_UNUSED_ prof_logger logger, PROF_UNUSED_ void *context) {}
PROF_INLINE_ prof_status prof_profile_total(PROF_UNUSED_ const prof_profile *profile, PROF_UNUSED_ const char *function,
                                            PROF_UNUSED_ prof_metric metric, uint64_t *value)
{
    if (value)
        *value = 0;
    return PROF_ERR_UNAVAILABLE;
}
PROF_INLINE_ prof_status prof_profile_self(const prof_profile *profile, const char *function, prof_metric metric,
                                           uint64_t *value) { return prof_profile_total(profile, function, metric, value); }
PROF_INLINE_ prof_status prof_profile_write(PROF_UNUSED_ const prof_profile *profile, PROF_UNUSED_ const char *output,
                                            PROF_UNUSED_ const char *format) { return PROF_ERR_UNAVAILABLE; }
PROF_INLINE_ void prof_profile_free(PROF_UNUSED_ prof_profile *profile) {}
PROF_INLINE_ uint64_t prof_scope_begin_(const prof_options *options, PROF_UNUSED_ const prof_place_ *place)
{
    prof_start(options);
    return 0;
}
PROF_INLINE_ void prof_scope_end_(PROF_UNUSED_ const uint64_t *token) {}
PROF_INLINE_ uint64_t prof_label_enter_(PROF_UNUSED_ const char *key, PROF_UNUSED_ const char *value) { return 0; }
PROF_INLINE_ void prof_label_leave_(PROF_UNUSED_ const uint64_t *token) {}
PROF_INLINE_ uint64_t prof_zone_enter_(void) { return 0; }
PROF_INLINE_ void prof_zone_leave_(PROF_UNUSED_ const prof_zone_ *zone) {}
/* clang-format on */

#endif /* PROF_DISABLE */

#ifdef __cplusplus
}
#endif

/* ---- Macros. Options may come in any order: PROFILE_SCOPE("a.html", .clock = PROF_CLOCK_WALL). ---- */

/*
 * PROFILE_SCOPE(output, options...) profiles until the block ends. If the session can't start, the block runs
 * unprofiled. When the same scope runs again with the same options, it adds to its profile.
 */
#define PROFILE_SCOPE(...) PROF_SCOPE_(__COUNTER__, 0, .output = __VA_ARGS__)

/* PROFILE_FUNCTION(options...) is a scope whose output is <function name>.prof. */
#define PROFILE_FUNCTION(...) PROF_SCOPE_(__COUNTER__, 1, __VA_ARGS__)

/* PROFILE_CALL(output, expression, options...) profiles one expression, and returns its value if it has one. */
#define PROFILE_CALL(output, ...) PROF_CALL_(__COUNTER__, output, __VA_ARGS__, )

/* Tags this thread's work until the block ends. Both strings are copied. Labels nest. */
#define PROFILE_LABEL(key, value)                                                                       \
    const uint64_t PROF_NAME_(label, __COUNTER__) __attribute__((cleanup(prof_label_leave_), unused)) = \
        prof_label_enter_(key, value)

/* Times this thread's work until the block ends, if a session is running. The name is a string literal. Zones nest. */
#define PROFILE_ZONE(name)                         \
    const prof_zone_ PROF_NAME_(zone, __COUNTER__) \
        __attribute__((cleanup(prof_zone_leave_), unused)) = {"" name, prof_zone_enter_()}

/* PROF_OPTIONS(options...) is a prof_options value. */
#define PROF_OPTIONS(...) PROF_OPTIONS_(__VA_ARGS__)

#define PROF_PASTE_(kind, id) prof_##kind##_##id##_
#define PROF_NAME_(kind, id) PROF_PASTE_(kind, id)
#define PROF_TOKEN_(id) const uint64_t PROF_NAME_(token, id) __attribute__((cleanup(prof_scope_end_), unused))

#ifndef __cplusplus

#define PROF_OPTIONS_(...) (__extension__(prof_options){.size = sizeof(prof_options), __VA_ARGS__})
#define PROF_SCOPE_(id, named, ...)                                                \
    PROF_TOKEN_(id) = __extension__ prof_scope_begin_(&PROF_OPTIONS_(__VA_ARGS__), \
                                                      &(const prof_place_){__FILE__, __func__, __LINE__, named})
#define PROF_CALL_(id, path, expression, ...)            \
    __extension__({                                      \
        PROF_SCOPE_(id, 0, .output = path, __VA_ARGS__); \
        expression;                                      \
    })

#else /* g++ refuses designators out of order, so each becomes an assignment. An empty one is just the struct. */

/*
 * Holds the options while an expression assigns them. A lambda would not work outside a function. The struct is hidden,
 * because gcc would otherwise make its variable a unique symbol, which keeps a plugin from being unloaded.
 */
struct __attribute__((visibility("hidden"))) prof_maker_ {
    prof_options made;
    prof_maker_ *outer;

    PROF_NO_TRACE static prof_maker_ *&current()
    {
        static thread_local prof_maker_ *maker;
        return maker;
    }
    PROF_NO_TRACE prof_maker_() : made(), outer(current())
    {
        current() = this;
    }
    PROF_NO_TRACE ~prof_maker_()
    {
        current() = outer;
    }
    PROF_NO_TRACE static prof_options take()
    {
        const prof_maker_ *maker = current();
        current() = maker->outer;
        return maker->made;
    }
};

#if __cplusplus >= 201402L
#define PROF_RETURNS_ ->decltype(auto)
#define PROF_WRAP_(expression) expression
#define PROF_UNWRAP_
#else
/* A lambda of C++11 would copy what a reference refers to, so the value leaves it in a box. A comma takes void too. */
extern "C++" {
template <typename Value> struct prof_box_ {
    Value value;
    PROF_NO_TRACE Value take()
    {
        return static_cast<Value &&>(value);
    }
};
struct prof_empty_box_ {
    PROF_NO_TRACE void take()
    {
    }
};
template <typename Value> PROF_INLINE_ prof_box_<Value> operator,(Value &&value, prof_empty_box_)
{
    return {static_cast<Value &&>(value)};
}
}
#define PROF_RETURNS_
#define PROF_WRAP_(expression) ((expression), prof_empty_box_())
#define PROF_UNWRAP_ .take()
#endif

/* clang-format off */
#define PROF_ASSIGN_(to, ...) PROF_ASSIGN_EACH_(to, __VA_ARGS__, , , , , , , , , , , , , , , , , , , , , , , , )
#define PROF_ASSIGN_EACH_(to, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v, w, x, ...) \
    (to).size = sizeof(prof_options), PROF_ASSIGN_8_(to, a, b, c, d, e, f, g, h),                          \
    PROF_ASSIGN_8_(to, i, j, k, l, m, n, o, p), PROF_ASSIGN_8_(to, q, r, s, t, u, v, w, x)
/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are designators */
#define PROF_ASSIGN_8_(to, a, b, c, d, e, f, g, h)                                                           \
    static_cast<void>(to a), static_cast<void>(to b), static_cast<void>(to c), static_cast<void>(to d),      \
    static_cast<void>(to e), static_cast<void>(to f), static_cast<void>(to g), static_cast<void>(to h)
/* NOLINTEND(bugprone-macro-parentheses) */
#define PROF_OPTIONS_(...) \
    (static_cast<void>(prof_maker_()), PROF_ASSIGN_(prof_maker_::current()->made, __VA_ARGS__), prof_maker_::take())
/* One full expression, so that temporaries such as std::string last until the strings are copied. */
#define PROF_SCOPE_IN_(id, function, named, ...)                                  \
    prof_options PROF_NAME_(options, id){};                                       \
    const prof_place_ PROF_NAME_(place, id){__FILE__, function, __LINE__, named}; \
    PROF_TOKEN_(id) = (PROF_ASSIGN_(PROF_NAME_(options, id), __VA_ARGS__),        \
                       prof_scope_begin_(&PROF_NAME_(options, id), &PROF_NAME_(place, id)))
#define PROF_SCOPE_(id, named, ...) PROF_SCOPE_IN_(id, __func__, named, __VA_ARGS__)
#define PROF_CALL_(id, path, expression, ...)                                                                       \
    ([&](const char *PROF_NAME_(function, id), const char *PROF_NAME_(target, id)) PROF_NO_TRACE PROF_RETURNS_ {    \
        PROF_SCOPE_IN_(id, PROF_NAME_(function, id), 0, .output = PROF_NAME_(target, id), __VA_ARGS__);               \
        return PROF_WRAP_(expression);                                                                              \
    }(__func__, path) PROF_UNWRAP_)
/* clang-format on */

#endif

#endif /* PROF_H */
