#include "process/sandbox_events.h"

#include <errno.h>
#include <linux/kcmp.h>
#include <linux/seccomp.h>
#include <stdarg.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/array.h"
#include "base/fork.h"
#include "interpose/interpose.h"
#include "process/background.h"
#include "process/confinement.h"
#include "process/exit_events.h"
#include "process/listeners.h"
#include "process/seccomp_filter.h"
#include "runtime/code.h"
#include "runtime/sandbox.h"
#include "runtime/thread.h"

static struct listeners listeners;
static _Atomic(const char *) note;

/* A child of vfork or of a raw clone runs no fork handler. It records nothing, and the listeners are not its own. */
static _Atomic pid_t listening_process;

enum sandbox {
    SANDBOX_NONE,
    SANDBOX_HARMLESS,
    SANDBOX_OF_FILES,
    SANDBOX_FATAL,
};

/* ---- Telling ---- */

static void fall_silent(void)
{
    LISTENERS_TELL(&listeners, struct sandbox_listener, tell_descendants)
    sandbox_has_closed = true;
}

static void stand_down(void)
{
    note = "The profile ends where the program entered a seccomp sandbox, in which the profiler's system calls could "
           "kill it. Programs that it starts from there are not profiled either. Turn the sandbox off to see the rest.";
    LISTENERS_TELL(&listeners, struct sandbox_listener, stand_down)
    note = NULL;
    exit_events_unlisten(NULL);
    background_park();
    profiler_enter();
    interpose_undo_all();
    profiler_leave();
    fall_silent();
}

static void tell_save(void)
{
    confinement_prepare();
    note = "The program was about to restrict its access to files. Unless a later profile exists, the rest of its run "
           "is missing.";
    LISTENERS_TELL(&listeners, struct sandbox_listener, save)
    note = NULL;
}

static bool shares_memory_with_parent(void)
{
    return syscall(SYS_kcmp, getpid(), listening_process, KCMP_VM, 0, 0) == 0;
}

/* One call's way into a sandbox. */
struct entering {
    enum sandbox sandbox;
    bool has_parked;
};

OVERHEAD_CODE __attribute__((noinline)) static struct entering begin(enum sandbox sandbox)
{
    if (sandbox == SANDBOX_NONE || this_thread.profiler_depth || is_sandboxed())
        return (struct entering){SANDBOX_NONE, false};
    int saved_errno = errno;
    if (getpid() != listening_process) {
        if (sandbox == SANDBOX_FATAL && !shares_memory_with_parent())
            fall_silent();
        errno = saved_errno;
        return (struct entering){SANDBOX_NONE, false};
    }
    if (sandbox == SANDBOX_FATAL)
        stand_down();
    else if (sandbox == SANDBOX_OF_FILES)
        tell_save();
    /* A sandbox belongs to a thread. Ours follow the main one's. */
    bool has_parked = sandbox != SANDBOX_FATAL && gettid() == getpid() && background_park();
    errno = saved_errno;
    return (struct entering){sandbox, has_parked};
}

OVERHEAD_CODE __attribute__((noinline)) static long end(struct entering entering, long result)
{
    int saved_errno = errno;
    if (entering.has_parked)
        background_unpark();
    if (entering.sandbox == SANDBOX_OF_FILES && result >= 0)
        LISTENERS_TELL(&listeners, struct sandbox_listener, restricted)
    errno = saved_errno;
    return result;
}

/* ---- Which sandbox a call enters ---- */

static bool anyone_makes_any_call(void)
{
    for (size_t index = 0; listeners.items[index]; index++) {
        const struct sandbox_listener *listener = listeners.items[index];
        if (listener->makes_any_call && listener->makes_any_call())
            return true;
    }
    return false;
}

/* Libraries find out what the kernel supports by passing no filter. */
static enum sandbox sandbox_of_filter(const struct sock_fprog *filter)
{
    if (!filter || !filter->filter || filter->len == 0)
        return SANDBOX_NONE;
    enum filter_verdict verdict = seccomp_filter_judge(filter, anyone_makes_any_call());
    return verdict == FILTER_FATAL ? SANDBOX_FATAL : verdict == FILTER_REFUSES ? SANDBOX_OF_FILES : SANDBOX_HARMLESS;
}

static enum sandbox sandbox_of_prctl(int option, long mode, long filter)
{
    if (option != PR_SET_SECCOMP)
        return SANDBOX_NONE;
    if (mode == SECCOMP_MODE_STRICT)
        return SANDBOX_FATAL;
    return mode == SECCOMP_MODE_FILTER ? sandbox_of_filter((const void *)filter) : SANDBOX_NONE;
}

static enum sandbox sandbox_of_call(long number, long first, long second, long third)
{
    if (number == SYS_prctl)
        return sandbox_of_prctl((int)first, second, third);
    if (number != SYS_seccomp)
        return SANDBOX_OF_FILES;
    if ((unsigned)first == SECCOMP_SET_MODE_STRICT)
        return (unsigned)second == 0 && !third ? SANDBOX_FATAL : SANDBOX_NONE;
    return (unsigned)first == SECCOMP_SET_MODE_FILTER ? sandbox_of_filter((const void *)third) : SANDBOX_NONE;
}

/* ---- libc's functions. Two are variadic, which on our CPUs passes whole numbers as any call does. ---- */

static long (*real_syscall)(long, ...);
static int (*real_prctl)(int, ...);
static int (*real_pivot_root)(const char *, const char *);
DECLARE_REAL(chroot);

TRANSPARENT_FRAME __attribute__((noinline)) static long enter_by_syscall(long number, long a, long b, long c, long d,
                                                                         long e)
{
    struct entering entering = begin(sandbox_of_call(number, a, b, c));
    return end(entering, real_syscall(number, a, b, c, d, e, 0L));
}

TRANSPARENT_FRAME static long wrap_syscall(long number, long a, long b, long c, long d, long e, long f)
{
    if (number == SYS_seccomp || number == SYS_prctl || number == SYS_landlock_restrict_self || number == SYS_chroot ||
        number == SYS_pivot_root)
        return enter_by_syscall(number, a, b, c, d, e);
    return real_syscall(number, a, b, c, d, e, f);
}

TRANSPARENT_FRAME static int wrap_prctl(int option, long a, long b, long c, long d)
{
    struct entering entering = begin(sandbox_of_prctl(option, a, b));
    return (int)end(entering, real_prctl(option, a, b, c, d));
}

TRANSPARENT_FRAME static int wrap_chroot(const char *path)
{
    struct entering entering = begin(SANDBOX_OF_FILES);
    return (int)end(entering, real_chroot(path));
}

TRANSPARENT_FRAME static int wrap_pivot_root(const char *new_root, const char *old_root)
{
    struct entering entering = begin(SANDBOX_OF_FILES);
    return (int)end(entering, real_pivot_root(new_root, old_root));
}

static void note_process(void)
{
    listening_process = getpid();
}

void sandbox_events_listen(const struct sandbox_listener *listener)
{
    static const struct interposer interposers[] = {OPTIONAL_INTERPOSER(syscall), OPTIONAL_INTERPOSER(prctl),
                                                    OPTIONAL_INTERPOSER(chroot), OPTIONAL_INTERPOSER(pivot_root)};
    static const struct fork_handlers handlers = {.in_child = note_process};
    fork_listen(&handlers);
    note_process();
    if (listener)
        listeners_add(&listeners, listener);
    interpose(interposers, ARRAY_LENGTH(interposers));
}

const char *sandbox_events_note(void)
{
    return note;
}
