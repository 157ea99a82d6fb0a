/*
 * glibc repeats setuid and its kin in every thread, and aborts if the results differ, as they do after a capset or
 * PR_SET_KEEPCAPS in one of them. unshare and setns refuse a process with threads. So ours step out meanwhile.
 */
#include "process/privileges.h"

#include <grp.h>
#include <linux/capability.h>
#include <sched.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/array.h"
#include "interpose/interpose.h"
#include "process/background.h"
#include "runtime/code.h"

/* NOLINTBEGIN(bugprone-macro-parentheses): `parameters` is part of a declarator */
#define DEFINE_WRAPPER(function, parameters, arguments, condition) \
    static int(*real_##function) parameters;                       \
    TRANSPARENT_FRAME static int wrap_##function parameters        \
    {                                                              \
        bool parked = (condition) && background_park();            \
        int result = real_##function arguments;                    \
        if (parked)                                                \
            background_unpark();                                   \
        return result;                                             \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

DEFINE_WRAPPER(setuid, (uid_t user), (user), true)
DEFINE_WRAPPER(seteuid, (uid_t effective), (effective), true)
DEFINE_WRAPPER(setreuid, (uid_t real, uid_t effective), (real, effective), true)
DEFINE_WRAPPER(setresuid, (uid_t real, uid_t effective, uid_t saved), (real, effective, saved), true)
DEFINE_WRAPPER(setgid, (gid_t group), (group), true)
DEFINE_WRAPPER(setegid, (gid_t effective), (effective), true)
DEFINE_WRAPPER(setregid, (gid_t real, gid_t effective), (real, effective), true)
DEFINE_WRAPPER(setresgid, (gid_t real, gid_t effective, gid_t saved), (real, effective, saved), true)
DEFINE_WRAPPER(setgroups, (size_t count, const gid_t *groups), (count, groups), true)
DEFINE_WRAPPER(initgroups, (const char *user, gid_t group), (user, group), true)
DEFINE_WRAPPER(capset, (void *header, const void *sets), (header, sets), true)
DEFINE_WRAPPER(setns, (int descriptor, int type), (descriptor, type), type != CLONE_NEWPID)
/* No thread can be started after CLONE_NEWPID, so then ours stay, unless they would make the call fail. */
DEFINE_WRAPPER(unshare, (int flags), (flags), !(flags & CLONE_NEWPID) || (flags & CLONE_NEWUSER))

void privileges_watch(void)
{
    static const struct interposer interposers[] = {
        OPTIONAL_INTERPOSER(setuid),     OPTIONAL_INTERPOSER(seteuid),   OPTIONAL_INTERPOSER(setreuid),
        OPTIONAL_INTERPOSER(setresuid),  OPTIONAL_INTERPOSER(setgid),    OPTIONAL_INTERPOSER(setegid),
        OPTIONAL_INTERPOSER(setregid),   OPTIONAL_INTERPOSER(setresgid), OPTIONAL_INTERPOSER(setgroups),
        OPTIONAL_INTERPOSER(initgroups), OPTIONAL_INTERPOSER(capset),    OPTIONAL_INTERPOSER(setns),
        OPTIONAL_INTERPOSER(unshare),
    };
    interpose(interposers, ARRAY_LENGTH(interposers));
}

struct capabilities {
    struct __user_cap_data_struct words[_LINUX_CAPABILITY_U32S_3];
};

static bool transfer_capabilities(long call, pid_t tid, struct capabilities *capabilities)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3, .pid = tid};
    return syscall(call, &header, capabilities->words) == 0;
}

/* The permitted set only ever shrinks here, which leaves the process's dumpable flag alone. */
void privileges_follow_main_thread(void)
{
    struct capabilities own = {0}, wanted = {0};
    if (!transfer_capabilities(SYS_capget, 0, &own) || !(own.words[0].permitted | own.words[1].permitted) ||
        !transfer_capabilities(SYS_capget, getpid(), &wanted))
        return;
    for (size_t word = 0; word < ARRAY_LENGTH(own.words); word++) {
        wanted.words[word].permitted &= own.words[word].permitted;
        wanted.words[word].effective &= own.words[word].permitted;
        wanted.words[word].inheritable &= own.words[word].inheritable;
    }
    if (memcmp(&own, &wanted, sizeof own) != 0)
        transfer_capabilities(SYS_capset, 0, &wanted);
}
