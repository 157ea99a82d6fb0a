#include "base/error.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/sandbox.h"

/* The text is on the heap because the library's TLS is static: a large block would make dlopen fail. */
static __thread const char *last_error = "";
static pthread_key_t owned_text;
static bool has_key;

static void forget(void *text)
{
    last_error = "";
    free(text);
}

static void create_key(void)
{
    has_key = pthread_key_create(&owned_text, forget) == 0;
}

static void keep(char *text)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_key);
    void *previous = has_key ? pthread_getspecific(owned_text) : NULL;
    if (!text || !has_key || pthread_setspecific(owned_text, text) != 0) {
        free(text);
        last_error = "Out of memory";
        return;
    }
    last_error = text;
    free(previous);
}

__attribute__((format(printf, 1, 0))) static char *format_text(const char *format, va_list arguments)
{
    char *text;
    return vasprintf(&text, format, arguments) < 0 ? NULL : text;
}

void set_error(const char *format, ...)
{
    if (is_sandboxed()) {
        last_error = "The profiler has stood down, because the program is in a seccomp sandbox that could kill it";
        return;
    }
    va_list arguments;
    va_start(arguments, format);
    keep(format_text(format, arguments));
    va_end(arguments);
}

void set_error_errno(int errnum, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *what = format_text(format, arguments);
    va_end(arguments);
    const char *cause = strerrordesc_np(errnum);
    set_error("%s: %s", what ? what : "Out of memory", cause ? cause : "unknown error");
    free(what);
}

const char *prof_last_error(void)
{
    return last_error;
}
