#include "exporters/upload/libcurl.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <time.h>

#include "base/array.h"
#include "base/error.h"
#include "base/fork.h"
#include "imports/namespace.h"

/* From OpenSSL's crypto.h. */
#define OPENSSL_INIT_NO_ATEXIT UINT64_C(0x80000)

/* A call takes microseconds, or tens of milliseconds if it reads the trusted certificates. */
#define CALL_PATIENCE_S 1

struct libcurl libcurl;

static pthread_mutex_t calling = PTHREAD_MUTEX_INITIALIZER;
static __thread bool locked_for_fork;
static atomic_bool is_loaded;
static void (*openssl_thread_stop)(void);

static bool await_call(void)
{
    struct timespec deadline;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &deadline);
    deadline.tv_sec += CALL_PATIENCE_S;
    return pthread_mutex_clocklock(&calling, CLOCK_MONOTONIC, &deadline) == 0;
}

static void before_fork(void)
{
    locked_for_fork = await_call();
}

static void after_fork_in_parent(void)
{
    if (locked_for_fork)
        pthread_mutex_unlock(&calling);
}

static void after_fork_in_child(void)
{
    calling = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
}

/* OpenSSL would free itself in an exit handler, before our last profile is written. */
static void hold_on_to_openssl(void *library)
{
    int (*start)(uint64_t, const void *) = (int (*)(uint64_t, const void *))dlsym(library, "OPENSSL_init_crypto");
    if (start)
        start(OPENSSL_INIT_NO_ATEXIT, NULL);
    openssl_thread_stop = (void (*)(void))dlsym(library, "OPENSSL_thread_stop");
}

static prof_status open_library(void **library)
{
    if (namespace_open("libcurl.so.4", library) == PROF_OK)
        return PROF_OK;
    char cause[256];
    snprintf(cause, sizeof cause, "%s", prof_last_error());
    if (namespace_open("libcurl-gnutls.so.4", library) == PROF_OK)
        return PROF_OK;
    return fail(PROF_ERR_UNAVAILABLE, "Uploads need libcurl (libcurl4 on Debian). %s", cause);
}

static prof_status find_functions(void *library)
{
    const char *missing = NULL;
#define FIND(name)                                                          \
    libcurl.name = (__typeof__(libcurl.name))dlsym(library, "curl_" #name); \
    missing = libcurl.name ? missing : #name;
    LIBCURL_FUNCTIONS(FIND)
#undef FIND
    if (missing)
        return fail(PROF_ERR_UNAVAILABLE, "Uploads need libcurl 7.66 or later, and this one has no curl_%s", missing);
    return PROF_OK;
}

static prof_status load(void)
{
    void *library = NULL;
    prof_status status = open_library(&library);
    if (status == PROF_OK)
        status = find_functions(library);
    if (status == PROF_OK)
        hold_on_to_openssl(library);
    dlerror(); /* or the program would find ours */
    CURLcode code = status == PROF_OK ? libcurl.global_init(CURL_GLOBAL_DEFAULT) : CURLE_OK;
    if (code != CURLE_OK)
        return fail(PROF_ERR_UNAVAILABLE, "Uploads need libcurl, which can't start: %s", libcurl.easy_strerror(code));
    is_loaded = status == PROF_OK;
    return status;
}

prof_status libcurl_load(void)
{
    static const struct fork_handlers handlers = {
        .before = before_fork, .in_parent = after_fork_in_parent, .in_child = after_fork_in_child};
    if (is_loaded)
        return PROF_OK;
    if (!fork_listen(&handlers))
        return fail_no_memory();
    libcurl_enter();
    prof_status status = is_loaded ? PROF_OK : load();
    libcurl_leave();
    return status;
}

void libcurl_enter(void)
{
    pthread_mutex_lock(&calling);
}

void libcurl_leave(void)
{
    pthread_mutex_unlock(&calling);
}

void libcurl_free_thread_state(void)
{
    if (openssl_thread_stop)
        openssl_thread_stop();
}
