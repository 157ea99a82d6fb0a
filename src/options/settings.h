/*
 * Every option's value, and where it came from. Start from {0}, and add the layers from the strongest down: code, the
 * environment, a config file, the defaults. Each fills only what is still unset.
 */
#pragma once
#include "options/table.h"

enum upload_service {
    UPLOAD_NONE = 1,
    UPLOAD_PYROSCOPE,
    UPLOAD_DATADOG,
};

enum origin_kind {
    ORIGIN_UNSET,
    ORIGIN_DEFAULT,
    ORIGIN_FILE,
    ORIGIN_ENVIRONMENT,
    ORIGIN_CODE,
};

struct origin {
    enum origin_kind kind;
    const char *file; /* for ORIGIN_FILE; for ORIGIN_ENVIRONMENT, a variable that is not the option's own */
    unsigned line;
};

/* It owns its strings, the origins' too. */
struct settings {
    prof_options options; /* without `size`, `status` and `result` */

    /* What only an app-wide profile uses. */
    prof_switch enable, watch, children;
    uint64_t interval; /* nanoseconds; 0 for none */
    uint64_t keep;
    enum upload_service upload;
    const char *url, *service, *env, *version, *tags, *credentials, *credentials_file;

    struct origin origins[OPTION_COUNT];
};

/* Reads `text` as the option's value, in place of any other. The error does not say the origin. */
prof_status settings_set(struct settings *settings, const struct option_row *option, const char *text,
                         struct origin origin);

/* Makes it as if nothing had set the option. */
void settings_unset(struct settings *settings, const struct option_row *option);

/* The layers. `groups` are the option_group bits to take. `options` has been through options_read. */
prof_status settings_add_code(struct settings *settings, const prof_options *options);
prof_status settings_add_environment(struct settings *settings, unsigned groups);
prof_status settings_add(struct settings *settings, const struct settings *weaker, unsigned groups);
prof_status settings_add_defaults(struct settings *settings);

/* One of the formats to be written that shows a timeline, or NULL. One that can't do without it comes first. */
const struct format *settings_timeline_format(const struct settings *settings);

/* Whether the options of these groups have the same values in both, wherever they came from. */
bool settings_equal(const struct settings *one, const struct settings *other, unsigned groups);

/* The value as a config file would spell it, with secrets hidden. Nothing for a text or metric that is not set. */
void settings_append_value(struct buffer *out, const struct settings *settings, const struct option_row *option);

/* "default", "app.conf:12", "PROF_CLOCK" or "code". */
void settings_append_origin(struct buffer *out, const struct settings *settings, const struct option_row *option);

/* Leaves it empty. */
void settings_free(struct settings *settings);
