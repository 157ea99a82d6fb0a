/* The one table of options: behind the struct's fields, the config keys, the variables, the flags and their help. */
#pragma once
#include "base/buffer.h"

#define VARIABLE_PREFIX "PROF_"

/* In the table's order. */
enum option_id {
    OPTION_OUTPUT,
    OPTION_DIR,
    OPTION_FORMAT,
    OPTION_MIN_DURATION,
    OPTION_MODE,
    OPTION_CLOCK,
    OPTION_HZ,
    OPTION_ENGINE,
    OPTION_THREADS,
    OPTION_COLLECT,
    OPTION_HEAP_INTERVAL,
    OPTION_METRIC,
    OPTION_MAX_MEMORY,
    OPTION_FOCUS,
    OPTION_LATENCY,
    OPTION_TIMELINE,
    OPTION_TIMELINE_MEMORY,
    OPTION_SLOW,
    OPTION_PROBE,
    OPTION_ENABLE,
    OPTION_INTERVAL,
    OPTION_WATCH,
    OPTION_CHILDREN,
    OPTION_KEEP,
    OPTION_UPLOAD,
    OPTION_URL,
    OPTION_SERVICE,
    OPTION_ENV,
    OPTION_VERSION,
    OPTION_TAGS,
    OPTION_CREDENTIALS,
    OPTION_CREDENTIALS_FILE,
    OPTION_COUNT,
};

enum option_group {
    GROUP_NAME = 1,      /* `output`: a config file's is the application's, and never a scope's */
    GROUP_WRITING = 2,   /* where and how files are written */
    GROUP_MEASURING = 4, /* with `.result`, only code sets these */
    GROUP_APP = 8,       /* no field in prof_options */
    GROUP_ALL = 15,
};

enum option_type {
    /* Stored as a string. */
    TYPE_TEXT,
    TYPE_FORMATS,
    TYPE_URL,    /* shown without its user and password */
    TYPE_SECRET, /* never shown, and never a flag, which other users could see */
    /* Stored in 32 bits. */
    TYPE_CHOICE, /* the first word is 1 */
    TYPE_METRIC,
    TYPE_SET, /* the first word is bit 0 */
    TYPE_SWITCH,
    TYPE_RATE,
    /* Stored in 64 bits. */
    TYPE_COUNT,
    TYPE_BYTES,
    TYPE_DURATION,
};

/* Not `struct option`, which is getopt's. */
struct option_row {
    const char *key;
    const char *variable;
    size_t offset; /* in struct settings, which begins with a prof_options */
    enum option_group group;
    enum option_type type;
    const char *fallback; /* the default, as text; NULL if there is none, or it depends on other options */
    const char *help;
    const char *placeholder;  /* for a string: "PATH" */
    const char *const *words; /* for a choice or set that has no table of its own; ends with NULL */
    uint64_t min, max;        /* for a number */
};

extern const struct option_row option_table[OPTION_COUNT];

#define FOR_EACH_OPTION(option) \
    for (const struct option_row *(option) = option_table; (option) < option_table + OPTION_COUNT; (option)++)

static inline enum option_id option_id_of(const struct option_row *option)
{
    return (enum option_id)(option - option_table);
}

static inline bool option_is_text(const struct option_row *option)
{
    return option->type <= TYPE_SECRET;
}

/* By key in any case, with "-" for "_" as in a flag. An unknown key's error has the nearest, and the valid ones. */
prof_status option_find(const char *key, const struct option_row **found);

/* The option that an entry of the environment, such as "PROF_HZ=100", sets. NULL if there is none. */
const struct option_row *option_of_assignment(const char *assignment);

/* The words that a choice, metric or set accepts, from index 0. NULL past the last, and for other types. */
const char *option_word(const struct option_row *option, size_t index);

/* What stands for the value in help: "PATH", "cpu|wall". */
void option_append_placeholder(struct buffer *out, const struct option_row *option);

/* For --help: each flag of these groups, such as --max-memory, with its meaning and default. */
void options_append_help(struct buffer *out, unsigned groups);
