/* Where requests go, and what each carries. Start from {0}. Running out of memory sets `failed` for good. */
#pragma once
#include "base/buffer.h"

#define MAX_HEADERS 8
#define MAX_SECRETS 4

struct endpoint {
    char *url;    /* http or https, with no user, password or query, so it can be shown */
    char *socket; /* a unix socket to use in place of the URL's host; or NULL */
    char *login;  /* the "user:password" that the URL had, decoded; or NULL */
    char *headers[MAX_HEADERS];
    char *secrets[MAX_SECRETS]; /* what must not be quoted from an answer */
    size_t header_count, secret_count;
    char *authorities_file, *authorities_folder; /* NULL for the system's */
    long timeout_ms;
    bool answers_422_when_down; /* as well as for a bad profile */
    bool failed;
};

/*
 * Reads http://, https:// or unix:///path, and appends `path` unless the URL ends in that or in `other_path`, which
 * may be NULL. An error calls the URL by `origin`, and never quotes it.
 */
prof_status endpoint_set_url(struct endpoint *endpoint, const char *url, const char *origin, const char *path,
                             const char *other_path);

/* The value is ours, or has been checked. */
void endpoint_add_header(struct endpoint *endpoint, const char *name, const char *value);

/* Refuses a secret that a header can't hold. */
prof_status endpoint_add_secret_header(struct endpoint *endpoint, const char *name, const char *prefix,
                                       const char *secret);

/* "user:password" as Basic authentication, and anything else as a bearer token. */
prof_status endpoint_authorize(struct endpoint *endpoint, const char *credentials);

/* Either may be NULL. */
void endpoint_trust(struct endpoint *endpoint, const char *file, const char *folder);

/* For messages. */
const char *endpoint_name(const struct endpoint *endpoint);

/* Whether it is on this machine, so that no proxy could reach it. */
bool endpoint_is_local(const struct endpoint *endpoint);

/* Appends the start of a server's answer as one line of ASCII, with the secrets blanked out. */
void endpoint_quote(const struct endpoint *endpoint, const struct buffer *answer, struct buffer *out);

void endpoint_free(struct endpoint *endpoint);
