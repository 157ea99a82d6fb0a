#include "exporters/upload/libcurl.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <time.h>

#include "base/array.h"
#include "base/error.h"
#include "base/fork.h"

/* From OpenSSL's crypto.h. */
#define OPENSSL_INIT_NO_ATEXIT UINT64_C(0x80000)

/* A call takes microseconds, or tens of milliseconds if it reads the trusted certificates. */
#define CALL_PATIENCE_S 1

struct libcurl libcurl;

static pthread_mutex_t calling = PTHREAD_MUTEX_INITIALIZER;
static __thread bool locked_for_fork;
static atomic_bool is_loaded, tls_is_gone;

static bool await_call(void)
{
    struct timespec deadline;
    clock_gettime(CLOCK_MONOTONIC, &deadline);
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

static void before_tls_shutdown(void)
{
    tls_is_gone = true;
    if (await_call())
        pthread_mutex_unlock(&calling);
}

/*
 * OpenSSL frees itself in an exit handler, before our last profile is written. We ask it not to, which works unless
 * the program started it first. Then it tells us when it goes.
 */
static void hold_on_to_openssl(void *library)
{
    int (*start)(uint64_t, const void *) = (int (*)(uint64_t, const void *))dlsym(library, "OPENSSL_init_crypto");
    int (*on_shutdown)(void (*)(void)) = (int (*)(void (*)(void)))dlsym(library, "OPENSSL_atexit");
    if (start && on_shutdown)
        tls_is_gone = !start(OPENSSL_INIT_NO_ATEXIT, NULL) || !on_shutdown(before_tls_shutdown);
}

/* The copy that the program has already comes first. Naming dlopen would make the linker warn of every static link. */
static prof_status open_library(void **library)
{
    static const char *const names[] = {"libcurl.so.4", "libcurl-gnutls.so.4"};
    __typeof__(dlopen) *open_module = (__typeof__(dlopen) *)dlsym(RTLD_DEFAULT, "dlopen");
    if (!open_module)
        return fail(PROF_ERR_UNAVAILABLE, "Uploads need libcurl, which a program linked with -static can't load");
    for (size_t index = 0; !*library && index < ARRAY_LENGTH(names); index++)
        *library = open_module(names[index], RTLD_NOW | RTLD_NODELETE | RTLD_NOLOAD);
    for (size_t index = 0; !*library && index < ARRAY_LENGTH(names); index++) {
        *library = open_module(names[index], RTLD_NOW | RTLD_NODELETE);
        if (!*library && index == 0)
            set_error("Uploads need libcurl, which can't be loaded: %s. Install it (libcurl4 on Debian)", dlerror());
    }
    return *library ? PROF_OK : PROF_ERR_UNAVAILABLE;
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

/* It is never cleaned up: libcurl counts its users, so the program's own cleanup leaves it working for us. */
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
    libcurl_enter(false);
    prof_status status = is_loaded ? PROF_OK : load();
    libcurl_leave();
    return status;
}

bool libcurl_enter(bool needs_tls)
{
    pthread_mutex_lock(&calling);
    if (!needs_tls || !tls_is_gone)
        return true;
    libcurl_leave();
    return false;
}

void libcurl_leave(void)
{
    pthread_mutex_unlock(&calling);
}
