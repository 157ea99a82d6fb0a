/* libcurl, loaded when an upload first needs it. This copy, with its TLS library, is not the program's. */
#pragma once
#include <curl/curl.h>

#include "prof.h"

#define LIBCURL_FUNCTIONS(X) \
    X(global_init)           \
    X(easy_init)             \
    X(easy_setopt)           \
    X(easy_getinfo)          \
    X(easy_strerror)         \
    X(easy_cleanup)          \
    X(multi_init)            \
    X(multi_add_handle)      \
    X(multi_perform)         \
    X(multi_poll)            \
    X(multi_info_read)       \
    X(multi_remove_handle)   \
    X(multi_cleanup)         \
    X(slist_append)          \
    X(slist_free_all)

struct libcurl {
#define DECLARE(name) __typeof__(curl_##name) *name; /* NOLINT(bugprone-macro-parentheses): it is a declarator */
    LIBCURL_FUNCTIONS(DECLARE)
#undef DECLARE
};

extern struct libcurl libcurl;

/* Loads it permanently. Later calls are cheap. */
prof_status libcurl_load(void);

/*
 * Around every call but a wait: a fork lets the call finish, so that no lock of these libraries stays held in the
 * child.
 */
void libcurl_enter(void);
void libcurl_leave(void);

/* After a request. OpenSSL would do it as the thread ends, but misses some if its keys are recycled ones. */
void libcurl_free_thread_state(void);
