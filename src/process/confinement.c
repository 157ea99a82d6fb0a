#include "process/confinement.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/array.h"
#include "imports/libraries.h"
#include "interpose/interpose.h"
#include "process/memory_lock.h"
#include "runtime/code.h"
#include "runtime/sandbox.h"
#include "runtime/thread.h"

static prof_status (*_Atomic file_opener)(void);

/* A failure is reported by the session that needs the files, if one ever does. */
static void prepare(bool needs_libraries)
{
    prof_status (*open_files)(void) = file_opener;
    if (this_thread.profiler_depth || is_sandboxed())
        return;
    int saved_errno = errno, cancel_state;
    profiler_enter();
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    if (open_files)
        open_files();
    else if (needs_libraries)
        libraries_load();
    pthread_setcancelstate(cancel_state, NULL);
    profiler_leave();
    errno = saved_errno;
}

void confinement_prepare(void)
{
    prepare(true);
}

static bool is_other(uid_t user)
{
    return user != (uid_t)-1 && user != geteuid();
}

/* NOLINTBEGIN(bugprone-macro-parentheses): `parameters` is part of a declarator */
#define DEFINE_WRAPPER(function, parameters, arguments, condition, hides_libraries) \
    static int(*real_##function) parameters;                                        \
    TRANSPARENT_FRAME static int wrap_##function parameters                         \
    {                                                                               \
        if (condition)                                                              \
            prepare(hides_libraries);                                               \
        return real_##function arguments;                                           \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

DEFINE_WRAPPER(unshare, (int flags), (flags), (flags & CLONE_NEWNS), true)
DEFINE_WRAPPER(setns, (int descriptor, int type), (descriptor, type), (!type || type & CLONE_NEWNS), true)
DEFINE_WRAPPER(setuid, (uid_t user), (user), is_other(user), false)
DEFINE_WRAPPER(seteuid, (uid_t effective), (effective), is_other(effective), false)
DEFINE_WRAPPER(setreuid, (uid_t real, uid_t effective), (real, effective), is_other(effective), false)
DEFINE_WRAPPER(setresuid, (uid_t real, uid_t effective, uid_t saved), (real, effective, saved), is_other(effective),
               false)

DECLARE_REAL(mlockall);

/* Afterwards, each file would have to fit in RLIMIT_MEMLOCK as it is mapped. */
TRANSPARENT_FRAME static int wrap_mlockall(int flags)
{
    prepare(true);
    return is_sandboxed() ? real_mlockall(flags) : memory_lock_all(flags, real_mlockall);
}

void confinement_watch(prof_status (*open_files)(void))
{
    static const struct interposer interposers[] = {
        OPTIONAL_INTERPOSER(unshare),  OPTIONAL_INTERPOSER(setns),    OPTIONAL_INTERPOSER(setuid),
        OPTIONAL_INTERPOSER(seteuid),  OPTIONAL_INTERPOSER(setreuid), OPTIONAL_INTERPOSER(setresuid),
        OPTIONAL_INTERPOSER(mlockall),
    };
    if (open_files)
        file_opener = open_files;
    interpose(interposers, ARRAY_LENGTH(interposers));
}
