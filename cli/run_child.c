#include "cli/run_child.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/units.h"
#include "cli/terminal.h"
#include "runtime/clock.h"

#define SIGNAL_EXIT_BASE 128

/* `own` is kept too. */
static void close_all_but(int own, const int *kept, size_t count)
{
    int highest = own;
    for (size_t i = 0; i < count; i++)
        highest = kept[i] > highest ? kept[i] : highest;
    for (int descriptor = 0; descriptor < highest; descriptor++) {
        bool is_kept = descriptor == own;
        for (size_t i = 0; i < count; i++)
            is_kept |= descriptor == kept[i];
        if (!is_kept)
            close(descriptor);
    }
    close_range((unsigned)highest + 1, ~0u, 0);
}

static sigset_t set_of(int number)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, number);
    return set;
}

/* Nothing can pass SIGKILL on, so the kernel does. */
static void die_with(pid_t parent)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent)
        _exit(EXIT_CANNOT_RUN);
}

/*
 * A signal for our whole process group, as from a terminal or `timeout`, has reached the command already, and a second
 * one would often mean "quit at once". Nothing in a signal says whom it was for. So an idle process in the group, the
 * witness, is asked whether it got one too. The kernel signals a group's newest members first.
 */
static void be_witness(int socket)
{
    close_all_but(socket, NULL, 0);
    for (int number; read(socket, &number, sizeof number) == sizeof number;) {
        sigset_t set = set_of(number);
        bool has_come = sigtimedwait(&set, NULL, &(struct timespec){0}) == number;
        send(socket, &has_come, sizeof has_come, MSG_NOSIGNAL);
    }
    _exit(EXIT_OK);
}

/* Without one, every signal is passed on. */
static void start_witness(struct child *child)
{
    int sockets[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET, 0, sockets) != 0)
        return;
    const pid_t parent = getpid();
    child->witness = fork();
    if (child->witness == 0) {
        die_with(parent);
        be_witness(sockets[1]);
    }
    close(sockets[1]);
    child->witness_socket = sockets[0];
    setsockopt(sockets[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){.tv_sec = 1}, sizeof(struct timeval));
}

static bool was_for_the_group(const struct child *child, int number)
{
    bool has_come = false;
    return send(child->witness_socket, &number, sizeof number, MSG_NOSIGNAL) == sizeof number &&
           read(child->witness_socket, &has_come, sizeof has_come) == sizeof has_come && has_come;
}

prof_status child_start(const char *path, char *const *words, const int *kept, size_t kept_count, struct child *child)
{
    int gate[2];
    if (pipe2(gate, O_CLOEXEC) != 0)
        return fail_errno(PROF_ERR_UNAVAILABLE, errno, "Can't start a process for '%s'", words[0]);
    sigset_t all, inherited_mask;
    struct sigaction inherited_action;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &inherited_mask);
    /* While SIGCHLD is ignored, no child can be waited for. */
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &inherited_action);
    const pid_t parent = getpid();
    *child = (struct child){.words = words, .pid = fork(), .gate = gate[1], .witness_socket = -1};
    if (child->pid < 0)
        return fail_errno(PROF_ERR_UNAVAILABLE, errno, "Can't start a process for '%s'", words[0]);
    if (child->pid == 0) {
        die_with(parent);
        close(gate[1]);
        if (read(gate[0], &(char){0}, 1) != 0)
            _exit(EXIT_CANNOT_RUN);
        sigaction(SIGCHLD, &inherited_action, NULL);
        sigprocmask(SIG_SETMASK, &inherited_mask, NULL);
        execvp(path, words);
        int error = errno;
        complain("Can't run '%s': %s", words[0], error == ENOENT ? "its interpreter is missing" : strerror(error));
        _exit(error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
    }
    /* When the command closes a pipe, the other end must see that. */
    close(gate[0]);
    close_all_but(child->gate, kept, kept_count);
    start_witness(child);
    return PROF_OK;
}

void child_release(struct child *child)
{
    child->began_ns = clock_ns(CLOCK_MONOTONIC);
    child->began_unix_ns = clock_ns(CLOCK_REALTIME_COARSE);
    close(child->gate);
}

static void end_process(pid_t pid)
{
    if (pid > 0 && kill(pid, SIGKILL) == 0)
        waitpid(pid, NULL, 0);
}

void child_abandon(struct child *child)
{
    end_process(child->pid);
    end_process(child->witness);
    close(child->gate);
}

static uint64_t timeval_ns(struct timeval time)
{
    return (uint64_t)time.tv_sec * NS_PER_S + (uint64_t)time.tv_usec * NS_PER_US;
}

static void take_default_action(int number)
{
    sigset_t set = set_of(number);
    signal(number, SIG_DFL);
    raise(number);
    sigprocmask(SIG_UNBLOCK, &set, NULL);
    sigprocmask(SIG_BLOCK, &set, NULL);
}

/* A shell must see its job stop. A SIGSTOP from elsewhere is left alone, since its SIGCONT would not come to us. */
static bool has_ended(struct child *child)
{
    struct rusage usage;
    if (wait4(child->pid, &child->status, WNOHANG | WUNTRACED, &usage) != child->pid)
        return false;
    child->elapsed_ns = clock_ns(CLOCK_MONOTONIC) - child->began_ns;
    child->cpu_ns = timeval_ns(usage.ru_utime) + timeval_ns(usage.ru_stime);
    if (!WIFSTOPPED(child->status))
        return true;
    if (WSTOPSIG(child->status) != SIGSTOP || child->was_asked_to_stop)
        take_default_action(WSTOPSIG(child->status));
    child->was_asked_to_stop = false;
    return false;
}

static void pass_on(struct child *child, const siginfo_t *received)
{
    child->was_asked_to_stop |= received->si_signo == SIGTSTP;
    if (was_for_the_group(child, received->si_signo) && getpgid(child->pid) == getpgrp())
        return;
    if (received->si_code == SI_QUEUE)
        sigqueue(child->pid, received->si_signo, received->si_value);
    else if (received->si_code != SI_USER || received->si_pid != child->pid)
        kill(child->pid, received->si_signo);
}

bool child_await(struct child *child, uint64_t most_ns)
{
    sigset_t all;
    siginfo_t received;
    sigfillset(&all);
    const struct timespec most = {(time_t)(most_ns / NS_PER_S), (long)(most_ns % NS_PER_S)};
    if (sigtimedwait(&all, &received, &most) > 0 && received.si_signo != SIGCHLD)
        pass_on(child, &received);
    if (!has_ended(child))
        return false;
    end_process(child->witness);
    return true;
}

int child_pass_on_ending(const struct child *child)
{
    if (WIFEXITED(child->status))
        return WEXITSTATUS(child->status);
    /* A core of ours could replace the command's. */
    prctl(PR_SET_DUMPABLE, 0);
    take_default_action(WTERMSIG(child->status));
    return SIGNAL_EXIT_BASE + WTERMSIG(child->status);
}
