/* Inside libc these functions call each other directly, so every one of them needs a wrapper. */
#include "process/exec_events.h"

#include <alloca.h>
#include <errno.h>
#include <stdarg.h>
#include <unistd.h>

#include "base/array.h"
#include "base/fork.h"
#include "interpose/interpose.h"
#include "process/listeners.h"
#include "process/signal_mask.h"
#include "runtime/code.h"
#include "runtime/sandbox.h"

DECLARE_REAL(execve);
DECLARE_REAL(execv);
DECLARE_REAL(execvp);
DECLARE_REAL(execvpe);
DECLARE_REAL(fexecve);
DECLARE_REAL(execveat);
DECLARE_REAL(execl);
DECLARE_REAL(execle);
DECLARE_REAL(execlp);

static struct listeners listeners;

/* A child of vfork shares this memory but runs no fork handler, so it can tell that the listeners are not its own. */
static _Atomic pid_t listening_process;

static void note_process(void)
{
    listening_process = getpid();
}

static void tell_before(void)
{
    if (!is_sandboxed() && getpid() == listening_process)
        LISTENERS_TELL(&listeners, struct exec_listener, before)
}

static int tell_failed(int result)
{
    int saved_errno = errno;
    if (!is_sandboxed() && getpid() == listening_process)
        LISTENERS_TELL(&listeners, struct exec_listener, failed)
    errno = saved_errno;
    return result;
}

/* The new program gets the mask that the caller believes it has, in a child of vfork too. */
#define ANNOUNCED(call)                      \
    ({                                       \
        int revealed = signal_mask_reveal(); \
        tell_before();                       \
        int result = tell_failed(call);      \
        signal_mask_conceal(revealed);       \
        result;                              \
    })

TRANSPARENT_FRAME static int wrap_execve(const char *path, char *const arguments[], char *const environment[])
{
    return ANNOUNCED(real_execve(path, arguments, environment));
}

TRANSPARENT_FRAME static int wrap_execv(const char *path, char *const arguments[])
{
    return ANNOUNCED(real_execv(path, arguments));
}

TRANSPARENT_FRAME static int wrap_execvp(const char *file, char *const arguments[])
{
    return ANNOUNCED(real_execvp(file, arguments));
}

TRANSPARENT_FRAME static int wrap_execvpe(const char *file, char *const arguments[], char *const environment[])
{
    return ANNOUNCED(real_execvpe(file, arguments, environment));
}

TRANSPARENT_FRAME static int wrap_fexecve(int descriptor, char *const arguments[], char *const environment[])
{
    return ANNOUNCED(real_fexecve(descriptor, arguments, environment));
}

TRANSPARENT_FRAME static int wrap_execveat(int folder, const char *path, char *const arguments[],
                                           char *const environment[], int flags)
{
    return ANNOUNCED(real_execveat(folder, path, arguments, environment, flags));
}

/* A list of arguments can't be passed on, so it becomes an array: on the stack, since exec must not allocate. */
TRANSPARENT_FRAME static int exec_list(__typeof__(execve) *exec, const char *path, const char *first, va_list rest,
                                       bool ends_with_environment)
{
    va_list counted;
    va_copy(counted, rest);
    size_t count = 0;
    for (const char *argument = first; argument; argument = va_arg(counted, const char *))
        count++;
    va_end(counted);
    char **arguments = alloca((count + 1) * sizeof *arguments);
    arguments[0] = (char *)first;
    for (size_t index = 1; index <= count; index++)
        arguments[index] = va_arg(rest, char *);
    return exec(path, arguments, ends_with_environment ? va_arg(rest, char **) : environ);
}

#define DEFINE_LIST_WRAPPER(function, exec, ends_with_environment)                         \
    TRANSPARENT_FRAME static int wrap_##function(const char *path, const char *first, ...) \
    {                                                                                      \
        va_list rest;                                                                      \
        va_start(rest, first);                                                             \
        int result = exec_list(exec, path, first, rest, ends_with_environment);            \
        va_end(rest);                                                                      \
        return result;                                                                     \
    }

DEFINE_LIST_WRAPPER(execl, wrap_execve, false)
DEFINE_LIST_WRAPPER(execle, wrap_execve, true)
DEFINE_LIST_WRAPPER(execlp, wrap_execvpe, false)

bool exec_events_listen(const struct exec_listener *listener)
{
    static const struct interposer interposers[] = {
        INTERPOSER(execve),           OPTIONAL_INTERPOSER(execv),   OPTIONAL_INTERPOSER(execvp),
        OPTIONAL_INTERPOSER(execvpe), OPTIONAL_INTERPOSER(fexecve), OPTIONAL_INTERPOSER(execveat),
    };
    /* These pass on to the real functions of the others, so they go in afterwards. */
    static const struct interposer list_forms[] = {OPTIONAL_INTERPOSER(execl), OPTIONAL_INTERPOSER(execle),
                                                   OPTIONAL_INTERPOSER(execlp)};
    static const struct fork_handlers handlers = {.in_child = note_process};
    fork_listen(&handlers);
    note_process();
    return listeners_add(&listeners, listener) && interpose(interposers, ARRAY_LENGTH(interposers)) == PROF_OK &&
           interpose(list_forms, ARRAY_LENGTH(list_forms)) == PROF_OK;
}
