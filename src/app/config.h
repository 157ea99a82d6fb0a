/* One reading of an application's configuration. It never changes, so a forked child can trust it. */
#pragma once
#include "app/process_tree.h"

/* What is fixed at the start: a daemon may change its folder, and nginx empties its environment. */
struct config_source {
    char *path; /* of the config file; NULL if there is none */
    struct settings environment;
    struct process_tree tree;
};

struct app_config {
    struct settings file;     /* the defaults for scopes */
    struct settings settings; /* all layers, with absolute paths */
    bool is_file_missing;
};

/* `config_path` is as for prof_app_start. `source` is to be closed, whatever the result. */
prof_status config_source_open(const char *config_path, struct config_source *source);
void config_source_close(struct config_source *source);

/* `*read` is NULL on failure. */
prof_status app_config_read(const struct config_source *source, struct app_config **read);

/* Whether a running profile could continue if the first configuration were replaced by the second. */
bool app_configs_profile_alike(const struct app_config *one, const struct app_config *other);

/* Whether the second's profile would replace the first's. */
bool app_configs_share_file(const struct app_config *one, const struct app_config *other);

/*
 * Whether it writes to a descriptor, such as standard output. A child must not: its descriptor may be a pipe whose
 * reader expects something else.
 */
bool app_config_writes_to_descriptor(const struct app_config *config);

/* Accepts NULL. */
void app_config_free(struct app_config *config);
