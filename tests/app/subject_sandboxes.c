/* The sandboxes that the subject can enter. */
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/landlock.h>
#include <linux/seccomp.h>
#include <stdbool.h>
#include <stddef.h>
#include <string.h>
#include <sys/prctl.h>

#include "process/system_calls.h"
#include "tests/app/subject.h"

#define KILL SECCOMP_RET_KILL_PROCESS
#define ALLOW SECCOMP_RET_ALLOW
#define REFUSE (SECCOMP_RET_ERRNO | EPERM)
#define CALLS(...)      \
    (const int[])       \
    {                   \
        __VA_ARGS__, -1 \
    }

/* None of these is made by the subject's words for threads, children and exec. */
#define ONLY_OURS                                                                                               \
    SYS_getpid, SYS_gettid, SYS_tgkill, SYS_timer_create, SYS_timer_settime, SYS_timer_delete, SYS_sigaltstack, \
        SYS_prctl, SYS_getcwd, SYS_close_range, SYS_getdents64

static const struct filter {
    const char *kind;
    const int *calls;
    unsigned action, other_action;
    bool is_for_all_threads;
} filters[] = {
    {"tight", CALLS(SYS_write, SYS_lseek, SYS_newfstatat, SYS_fstat, SYS_exit_group), ALLOW, KILL, false},
    {"loose", CALLS(ONLY_OURS), KILL, ALLOW, false},
    {"loose_for_all", CALLS(ONLY_OURS), KILL, ALLOW, true},
    {"listed", CALLS(VITAL_SYSTEM_CALLS, OTHER_SYSTEM_CALLS, SYS_perf_event_open), ALLOW, KILL, true},
    {"no_sockets", CALLS(SYS_socket), KILL, ALLOW, false},
    {"no_files", CALLS(SYS_openat), REFUSE, ALLOW, false},
    {"no_close_range", CALLS(SYS_close_range), REFUSE, ALLOW, false},
    {"no_unshare", CALLS(SYS_close_range, SYS_unshare), REFUSE, ALLOW, false},
};

static void install(const struct filter *filter)
{
    struct sock_filter code[512] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr))};
    unsigned short length = 1;
    for (const int *call = filter->calls; *call >= 0; call++) {
        code[length++] = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, (unsigned)*call, 0, 1);
        code[length++] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, filter->action);
    }
    code[length++] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, filter->other_action);
    struct sock_fprog program = {length, code};
    REQUIRE(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    if (filter->is_for_all_threads)
        REQUIRE(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &program) == 0);
    else
        REQUIRE(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0);
}

/* It kills on one request of a call, which can't be known beforehand. */
static void kill_on_argument(unsigned call)
{
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, PR_GET_NAME, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, KILL),
        BPF_STMT(BPF_RET | BPF_K, ALLOW),
    };
    REQUIRE(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    REQUIRE(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){sizeof code / sizeof *code, code}) == 0);
}

void sandbox(const char *kind)
{
    if (strcmp(kind, "some_prctl") == 0 || strcmp(kind, "some_sockets") == 0)
        kill_on_argument(strcmp(kind, "some_prctl") == 0 ? SYS_prctl : SYS_socket);
    if (strcmp(kind, "strict") == 0)
        REQUIRE(prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) == 0);
    /* As libseccomp asks what the kernel supports. */
    if (strcmp(kind, "probe") == 0)
        REQUIRE(syscall(SYS_seccomp, SECCOMP_SET_MODE_STRICT, 1, NULL) < 0 &&
                syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, NULL) < 0);
    for (size_t index = 0; index < sizeof filters / sizeof *filters; index++)
        if (strcmp(kind, filters[index].kind) == 0)
            install(&filters[index]);
}

void landlock(const char *writable_folder)
{
    struct landlock_ruleset_attr handled = {.handled_access_fs = LANDLOCK_ACCESS_FS_MAKE_REG};
    int rules = (int)syscall(SYS_landlock_create_ruleset, &handled, sizeof handled.handled_access_fs, 0);
    SAY("landlock %s", rules < 0 ? "missing" : "present");
    if (rules < 0)
        return;
    struct landlock_path_beneath_attr rule = {LANDLOCK_ACCESS_FS_MAKE_REG, open(writable_folder, O_PATH)};
    REQUIRE(syscall(SYS_landlock_add_rule, rules, LANDLOCK_RULE_PATH_BENEATH, &rule, 0) == 0);
    REQUIRE(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && syscall(SYS_landlock_restrict_self, rules, 0) == 0);
}

/* Ends this thread without libc's knowledge. */
void leave_raw(const char *status)
{
    syscall(SYS_exit, strtol(status, NULL, 10));
}
