#include "options/table.h"

#include <string.h>

#include "base/nearest.h"
#include "base/units.h"
#include "base/words.h"
#include "collectors/sampler/engines.h"
#include "model/metric.h"
#include "options/settings.h"

#define KIB UINT64_C(1024)
#define TIB (KIB * KIB * KIB * KIB)
#define YEAR (NS_PER_S * 3600 * 24 * 365)

#define WORDS(...) .words = ((const char *const[]){__VA_ARGS__, NULL})
#define ROW(key, KEY, field, ...) \
    [OPTION_##KEY] = {#key, VARIABLE_PREFIX #KEY, offsetof(struct settings, field), __VA_ARGS__}
#define PUBLIC(key, KEY, ...) ROW(key, KEY, options.key, __VA_ARGS__)
#define APP_ONLY(key, KEY, ...) ROW(key, KEY, key, GROUP_APP, __VA_ARGS__)

const struct option_row option_table[OPTION_COUNT] = {
    PUBLIC(output, OUTPUT, GROUP_NAME, TYPE_TEXT, .placeholder = "PATH",
           .help = "The file, or - for standard output; %p is the pid, %t the time, %n a sequence number"),
    PUBLIC(dir, DIR, GROUP_WRITING, TYPE_TEXT, .placeholder = "PATH",
           .help = "Where relative outputs go; created if missing"),
    PUBLIC(format, FORMAT, GROUP_WRITING, TYPE_FORMATS, .placeholder = "LIST",
           .help = "Formats to write, such as text,html; by default the output's extension decides"),
    PUBLIC(min_duration, MIN_DURATION, GROUP_WRITING, TYPE_DURATION, "none", .min = 1, .max = YEAR,
           .help = "A session or pass that is shorter is not written"),
    PUBLIC(mode, MODE, GROUP_MEASURING, TYPE_CHOICE, "auto", WORDS("auto", "sample", "trace", "count"),
           .help = "How time is measured; trace and count need -finstrument-functions"),
    PUBLIC(clock, CLOCK, GROUP_MEASURING, TYPE_CHOICE, "cpu", WORDS("cpu", "wall"),
           .help = "The wall clock includes time spent waiting"),
    PUBLIC(hz, HZ, GROUP_MEASURING, TYPE_RATE, "adaptive", .min = 1, .max = 100000,
           .help = "Samples a second in each thread; adaptive starts dense and backs off"),
    PUBLIC(engine, ENGINE, GROUP_MEASURING, TYPE_CHOICE, "auto",
           .help = "What interrupts the threads; auto takes the best that works, and a named one works or fails"),
    PUBLIC(threads, THREADS, GROUP_MEASURING, TYPE_CHOICE, "all", WORDS("all", "current"),
           .help = "Every thread, or only the one that starts the session"),
    PUBLIC(collect, COLLECT, GROUP_MEASURING, TYPE_SET, "time", WORDS("time", "heap", "locks"),
           .help = "What to record, as a list"),
    PUBLIC(heap_interval, HEAP_INTERVAL, GROUP_MEASURING, TYPE_BYTES, "512KiB", .min = 1, .max = TIB,
           .help = "Mean bytes between heap samples; 1 records every allocation"),
    PUBLIC(metric, METRIC, GROUP_MEASURING, TYPE_METRIC,
           .help = "What a format that holds one metric shows; by default the first collected"),
    PUBLIC(max_memory, MAX_MEMORY, GROUP_MEASURING, TYPE_BYTES, "64MiB", .min = 4 * KIB, .max = TIB,
           .help = "Cap on what is recorded; past it, totals stay right under [overflow]"),
    PUBLIC(focus, FOCUS, GROUP_MEASURING, TYPE_TEXT, .placeholder = "FUNCTION",
           .help = "Record only while this function is on the stack"),
    PUBLIC(latency, LATENCY, GROUP_MEASURING, TYPE_SWITCH, "false",
           .help = "When tracing, keep each function's median, percentiles and maximum"),
    APP_ONLY(enable, ENABLE, TYPE_SWITCH, "false", .help = "Profile the whole application"),
    APP_ONLY(interval, INTERVAL, TYPE_DURATION, "none", .min = NS_PER_MS, .max = YEAR,
             .help = "Write a profile this often"),
    APP_ONLY(watch, WATCH, TYPE_SWITCH, "false", .help = "Follow edits to the config file while the program runs"),
    APP_ONLY(children, CHILDREN, TYPE_SWITCH, "true", .help = "Each child process writes a profile of its own"),
    APP_ONLY(keep, KEEP, TYPE_COUNT, "100", .min = 1, .max = 1000000,
             .help = "How many periodic profiles stay on disk"),
    APP_ONLY(upload, UPLOAD, TYPE_CHOICE, "none", WORDS("none", "pyroscope", "datadog"),
             .help = "The kind of server that profiles are sent to"),
    APP_ONLY(url, URL, TYPE_URL, .placeholder = "URL", .help = "The server's address"),
    APP_ONLY(service, SERVICE, TYPE_TEXT, .placeholder = "NAME", .help = "The application's name in uploads"),
    APP_ONLY(env, ENV, TYPE_TEXT, .placeholder = "NAME", .help = "Its environment in uploads, such as production"),
    APP_ONLY(version, VERSION, TYPE_TEXT, .placeholder = "TEXT", .help = "Its version in uploads"),
    APP_ONLY(tags, TAGS, TYPE_TEXT, .placeholder = "LIST",
             .help = "Further tags in uploads, such as region:eu,tier:web"),
    APP_ONLY(credentials, CREDENTIALS, TYPE_SECRET, .placeholder = "SECRET",
             .help = "What the server asks for to accept an upload"),
    APP_ONLY(credentials_file, CREDENTIALS_FILE, TYPE_TEXT, .placeholder = "PATH",
             .help = "A file that holds the credentials"),
};

static prof_status refuse_key(const char *key)
{
    struct nearest nearest = {.word = key};
    struct buffer keys = {0};
    FOR_EACH_OPTION(option) {
        nearest_offer(&nearest, option->key);
        buffer_printf(&keys, "%s%s", keys.size ? ", " : "", option->key);
    }
    if (nearest.best)
        set_error("Unknown option \"%.80s\". Did you mean \"%s\"? The options are %s", key, nearest.best,
                  buffer_text(&keys));
    else
        set_error("Unknown option \"%.80s\". The options are %s", key, buffer_text(&keys));
    buffer_free(&keys);
    return PROF_ERR_INVALID;
}

prof_status option_find(const char *key, const struct option_row **found)
{
    FOR_EACH_OPTION(option) {
        if (word_is(word_of(key), option->key)) {
            *found = option;
            return PROF_OK;
        }
    }
    *found = NULL;
    return refuse_key(key);
}

const char *option_word(const struct option_row *option, size_t index)
{
    if (option->type == TYPE_METRIC)
        return metric_exists((prof_metric)(index + 1)) ? metric_name((prof_metric)(index + 1)) : NULL;
    if (option_id_of(option) == OPTION_ENGINE)
        return engine_name((prof_engine)(index + 1));
    for (size_t at = 0; option->words && option->words[at]; at++)
        if (at == index)
            return option->words[at];
    return NULL;
}

void option_append_placeholder(struct buffer *out, const struct option_row *option)
{
    static const char *const by_type[] = {
        [TYPE_METRIC] = "METRIC", [TYPE_SWITCH] = "true|false", [TYPE_RATE] = "NUMBER",
        [TYPE_COUNT] = "NUMBER",  [TYPE_BYTES] = "SIZE",        [TYPE_DURATION] = "DURATION",
    };
    bool lists_words = option->type == TYPE_CHOICE || option->type == TYPE_SET;
    if (!lists_words)
        buffer_append_text(out, option_is_text(option) ? option->placeholder : by_type[option->type]);
    for (size_t index = 0; lists_words && option_word(option, index); index++)
        buffer_printf(out, "%s%s", index == 0 ? "" : option->type == TYPE_SET ? "," : "|", option_word(option, index));
}

void options_append_help(struct buffer *out, unsigned groups)
{
    FOR_EACH_OPTION(option) {
        if (!(option->group & groups) || option->type == TYPE_SECRET)
            continue;
        buffer_append_text(out, "  --");
        for (const char *at = option->key; *at; at++)
            buffer_printf(out, "%c", *at == '_' ? '-' : *at);
        buffer_append_char(out, ' ');
        option_append_placeholder(out, option);
        if (option->fallback)
            buffer_printf(out, "  (default: %s)", option->fallback);
        buffer_printf(out, "\n      %s\n", option->help);
    }
}
