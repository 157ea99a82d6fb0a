/* A profile as the requests that a server wants. Nothing here touches the network: http.h does. */
#pragma once
#include "exporters/upload/http.h"
#include "exporters/upload/tags.h"
#include "model/profile.h"

struct upload_server;
extern const struct upload_server pyroscope_server, datadog_server;

/* The options of the same names, each of which may be NULL, and what the defaults depend on. */
struct upload_settings {
    const struct upload_server *server;
    const char *url, *service, *env, *version, *tags, *credentials, *credentials_file;

    const char *program;
    const char *(*variable)(const char *name); /* NULL if it is unset or empty */
    const char *root;                          /* what comes before /proc, /sys and /var: "" */
};

/* All that an upload needs. It no longer depends on the environment, or on files that only root can read. */
struct upload_target {
    const struct upload_server *server;
    struct endpoint endpoint;
    struct tags tags; /* with `service` first */
};

/* Start from {0}. */
struct upload {
    struct http_request *requests;
    size_t count, capacity;
    uint64_t lifetime_s; /* after which the server is not expected to take them */
};

/* Close it even on failure. No error holds the credentials. */
prof_status upload_target_open(const struct upload_settings *settings, struct upload_target *target);
void upload_target_close(struct upload_target *target);

/* Free `upload` even on failure. */
prof_status upload_encode(const struct upload_target *target, const prof_profile *profile, struct upload *upload);
void upload_free(struct upload *upload);
