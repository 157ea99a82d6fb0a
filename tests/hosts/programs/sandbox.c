/*
 * Works for a while, closes a seccomp sandbox that allows only read, write and exit, and works on.
 *
 * usage: sandbox strict|filter|all-threads
 */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define ALLOW(call) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)

static void work(void)
{
    for (volatile int step = 0; step < 40000000; step++) {
    }
}

static long close_sandbox(const char *kind)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        ALLOW(SYS_read),
        ALLOW(SYS_write),
        ALLOW(SYS_exit),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
    };
    struct sock_fprog filter = {sizeof rules / sizeof *rules, rules};
    if (strcmp(kind, "strict") == 0)
        return prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT);
    if (strcmp(kind, "filter") == 0)
        return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter);
    return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &filter);
}

int main(int count, char **arguments)
{
    work();
    if (count != 2 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0)
        return 1;
    if (close_sandbox(arguments[1]) != 0) /* strict mode is refused inside another sandbox, such as a container's */
        return write(STDOUT_FILENO, "refused\n", 8) != 8;
    work();
    syscall(SYS_exit, write(STDOUT_FILENO, "survived\n", 9) != 9);
}
