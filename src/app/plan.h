/* One reading of an application's configuration. It never changes, so a forked child can trust it. */
#pragma once
#include "app/process_tree.h"

/* What is fixed at the start: a daemon may change its folder, and nginx empties its environment. */
struct source {
    char *path; /* of the config file; NULL if there is none */
    struct settings environment;
    struct family family;
};

struct plan {
    struct settings file;     /* the defaults for scopes */
    struct settings settings; /* all layers, with absolute paths */
    bool is_file_missing;
};

/* `config_path` is as for prof_app_start. `source` is to be closed, whatever the result. */
prof_status source_open(const char *config_path, struct source *source);
void source_close(struct source *source);

/* `*read` is NULL on failure. */
prof_status plan_read(const struct source *source, struct plan **read);

/* Whether a profile that runs under one could go on under the other. */
bool plans_profile_alike(const struct plan *one, const struct plan *other);

/* Whether the second's profile would replace the first's. */
bool plans_share_file(const struct plan *one, const struct plan *other);

/* Such as standard output. A child can't: by then that may be a pipe whose reader expects something else. */
bool plan_writes_to_descriptor(const struct plan *plan);

/* Accepts NULL. */
void plan_free(struct plan *plan);
