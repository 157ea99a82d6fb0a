/*
 * An application that does what its arguments say, one word at a time. A word may have a value after "=". Those that
 * open a block run the words up to the matching "end". It reports on standard output, a line at a time.
 */
#include <dlfcn.h>
#include <errno.h>
#include <grp.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "prof.h"
#include "tests/app/subject.h"
#include "tests/support/work.h"

#define NOBODY 65534
#define OWN_FILES 16

static char **run(char **words);

static int number(const char *value)
{
    return value ? (int)strtol(value, NULL, 10) : 0;
}

/* ---- Work ---- */

#define DEFINE_WORK(name)                                                                  \
    KEPT static void name(const char *ms)                                                  \
    {                                                                                      \
        SAY(#name " %lu", (unsigned long)CPU_NS_OF(COMPUTE_US(1000 * number(ms))) / 1000); \
    }

DEFINE_WORK(first)
DEFINE_WORK(second)
DEFINE_WORK(third)

KEPT static void serve(const char *unused)
{
    SAY("serving %d", getpid());
    (void)unused;
    for (;;)
        COMPUTE_STEPS(200000);
}

/* Nearly all of its time is under malloc's lock. */
KEPT static void churn(const char *unused)
{
    static void *volatile blocks[512];
    SAY("serving %d", getpid());
    (void)unused;
    for (size_t round = 0;; round++) {
        size_t slot = round * 7919 % 512;
        free(blocks[slot]);
        blocks[slot] = malloc(2000 + round * 31 % 30000);
    }
}

KEPT static void allocate(const char *unused)
{
    (void)unused;
    void *volatile block = malloc(12345);
    free(block);
}

static void nap(const char *ms)
{
    REQUIRE(usleep((useconds_t)number(ms) * 1000) == 0);
}

/* ---- The profiler ---- */

static void start(const char *path)
{
    errno = EDOM;
    prof_status status = prof_app_start(path);
    REQUIRE(errno == EDOM);
    SAY("start %d", status);
}

static void control(const char *how)
{
    prof_status status = !how                        ? prof_app_stop()
                         : strcmp(how, "stop") == 0  ? prof_stop()
                         : strcmp(how, "flush") == 0 ? prof_flush()
                                                     : prof_discard();
    SAY("%s %d", how ? how : "stop", status);
}

static void state(const char *unused)
{
    (void)unused;
    SAY("state %s,%s", prof_is_enabled() ? "enabled" : "disabled", prof_is_running() ? "running" : "idle");
}

static void say_logged(prof_log_level level, const char *message, void *context)
{
    (void)level, (void)context;
    SAY("log %s", message);
}

static void take_log(const char *unused)
{
    (void)unused;
    prof_set_logger(say_logged, NULL);
}

static void tell_error(const char *unused)
{
    (void)unused;
    SAY("error %s", prof_last_error());
}

static void result(const char *unused, char **block)
{
    (void)unused;
    prof_profile *profile;
    uint64_t ns;
    PROFILE_CALL(NULL, run(block), .result = &profile);
    REQUIRE(prof_profile_total(profile, "first", PROF_METRIC_TIME, &ns) == PROF_OK);
    prof_profile_free(profile);
    SAY("result %lu", (unsigned long)ns);
}

/* ---- Signals and endings ---- */

static void leave(const char *how)
{
    if (strcmp(how, "_exit") == 0)
        _exit(7);
    if (strcmp(how, "_Exit") == 0)
        _Exit(7);
    if (strcmp(how, "quick_exit") == 0)
        quick_exit(7);
    if (strcmp(how, "pthread_exit") == 0)
        pthread_exit(NULL);
    if (strcmp(how, "raise") == 0 && signal(SIGTERM, SIG_DFL) != SIG_ERR)
        raise(SIGTERM);
    else if (strcmp(how, "exit") == 0)
        exit(7);
}

static const char *way_out;

static void on_term(int unused)
{
    (void)unused;
    leave(way_out); /* NOLINT(bugprone-signal-handler,cert-sig30-c): real programs do */
}

static void handle(const char *how)
{
    way_out = how;
    struct sigaction found;
    REQUIRE(sigaction(SIGTERM, NULL, &found) == 0 && found.sa_handler == SIG_DFL);
    REQUIRE(signal(SIGTERM, how ? on_term : SIG_IGN) == SIG_DFL);
}

static void raise_again(int number)
{
    raise(number);
}

static void kill_again(int number)
{
    kill(getpid(), number);
}

static void handle_once(const char *how)
{
    struct sigaction action = {.sa_flags = SA_RESETHAND};
    action.sa_handler = strcmp(how, "kill") == 0 ? kill_again : raise_again;
    REQUIRE(sigaction(SIGTERM, &action, NULL) == 0);
}

/* Nobody sends these, so the handler must never run. */
static void claim(const char *signal_number)
{
    for (int each = 1; each < SIGSYS; each++)
        if (!signal_number || each == number(signal_number))
            signal(each, _exit);
}

static void reset_signals(const char *unused)
{
    (void)unused;
    for (int each = 1; each < SIGSYS; each++)
        signal(each, SIG_DFL);
}

/* As PostgreSQL's processes wake each other. */
static void read_urgent(const char *unused)
{
    (void)unused;
    sigset_t urgent;
    sigemptyset(&urgent);
    sigaddset(&urgent, SIGURG);
    REQUIRE(sigprocmask(SIG_BLOCK, &urgent, NULL) == 0);
    int descriptor = signalfd(-1, &urgent, SFD_NONBLOCK);
    struct signalfd_siginfo taken;
    REQUIRE(kill(getpid(), SIGURG) == 0 && read(descriptor, &taken, sizeof taken) == sizeof taken);
}

static void ignore(const char *signal_number)
{
    REQUIRE(signal(number(signal_number), SIG_IGN) != SIG_ERR);
}

static void miss_exec(const char *unused)
{
    (void)unused;
    REQUIRE(execl("/nonexistent", "nonexistent", NULL) == -1 && errno == ENOENT);
}

/* ---- What daemons do ---- */

static void reuse_files(const char *unused)
{
    (void)unused;
    closefrom(3);
    for (int file = 3; file < 3 + OWN_FILES; file++)
        REQUIRE(memfd_create("own", 0) == file);
}

/* Closes every descriptor, and works with a file of its own in the place of the first. */
static void sweep(const char *how)
{
    if (strcmp(how, "closefrom") == 0)
        closefrom(3);
    else if (strcmp(how, "close_range") == 0)
        close_range(3, ~0u, 0);
    else
        for (int file = 3; file < 3 + OWN_FILES; file++)
            close(file);
    int file = memfd_create("own", 0);
    COMPUTE_US(50);
    struct stat found;
    REQUIRE(fstat(file, &found) == 0 && found.st_nlink == 0 && found.st_size == 0 && close(file) == 0);
}

static void detach(const char *unused)
{
    REQUIRE(daemon(0, 1) == 0);
    reuse_files(unused);
}

/* Starts libcurl and cleans it up, as a well-behaved user of it does. */
static void use_curl(const char *unused)
{
    (void)unused;
    void *library = dlopen("libcurl.so.4", RTLD_NOW | RTLD_NODELETE);
    REQUIRE(library && ((int (*)(long))dlsym(library, "curl_global_init"))(3) == 0);
    ((void (*)(void))dlsym(library, "curl_global_cleanup"))();
    dlclose(library);
}

static void check_files(const char *unused)
{
    (void)unused;
    struct stat found;
    for (int file = 3; file < 3 + OWN_FILES; file++)
        REQUIRE(fstat(file, &found) == 0 && S_ISREG(found.st_mode) && found.st_size == 0);
    SAY("files %s", "intact");
}

static void drop_privileges(const char *unused)
{
    (void)unused;
    REQUIRE(setgroups(0, NULL) == 0 && setgid(NOBODY) == 0 && setuid(NOBODY) == 0);
}

static void keep_user(const char *unused)
{
    (void)unused;
    REQUIRE(seteuid(geteuid()) == 0);
}

static void confine(const char *root)
{
    REQUIRE(chroot(root) == 0 && chdir("/") == 0);
}

static void move(const char *folder)
{
    REQUIRE(chdir(folder) == 0);
}

static void forget_environment(const char *unused)
{
    (void)unused;
    clearenv();
}

static void retitle(const char *unused)
{
    (void)unused;
    memset(program_invocation_name, 'x', strlen(program_invocation_name));
}

static void tell_pid(const char *name)
{
    SAY("%s %d", name, getpid());
}

/* Runs each line of standard input, up to an empty one. */
static void prompt(const char *unused)
{
    (void)unused;
    char line[256], *words[32], *rest;
    while (SAY("prompt %d", getpid()), fgets(line, sizeof line, stdin) && line[0] != '\n') {
        size_t count = 0;
        for (char *text = line; (words[count] = strtok_r(text, " \n", &rest)); text = NULL)
            count++;
        run(words);
    }
}

static void reap(const char *unused)
{
    (void)unused;
    for (int status; wait(&status) > 0;)
        SAY("child %d", WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status));
}

/* ---- Blocks ---- */

static void *run_in_thread(void *words)
{
    return run(words);
}

static void thread(const char *unused, char **block)
{
    (void)unused;
    pthread_t started;
    REQUIRE(pthread_create(&started, NULL, run_in_thread, block) == 0 && pthread_detach(started) == 0);
}

static void child(const char *unused, char **block)
{
    (void)unused;
    pid_t pid = fork();
    REQUIRE(pid >= 0);
    if (pid == 0) {
        run(block);
        _exit(0);
    }
}

/* As sandboxing tools make theirs. */
static void raw_child(const char *unused, char **block)
{
    (void)unused;
    if (syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0) == 0) {
        run(block);
        _exit(0);
    }
}

static void vchild(const char *unused, char **block)
{
    (void)unused, (void)block;
    if (vfork() == 0) /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */
        _exit(0);
}

static void scope(const char *output, char **block)
{
    prof_status status;
    PROFILE_SCOPE(output, .status = &status);
    SAY("scope %d", status);
    run(block);
}

static void label(const char *route, char **block)
{
    PROFILE_LABEL("route", route);
    run(block);
}

static void repeat(const char *times, char **block)
{
    for (int left = number(times); left > 0; left--)
        run(block);
}

static char *own_path;

static void become(const char *unused, char **block)
{
    (void)unused;
    block[-1] = own_path;
    REQUIRE(execv(own_path, block - 1) == 0);
}

#define WORD(name)        \
    {                     \
#name, name, NULL \
    }
#define BLOCK(name)       \
    {                     \
#name, NULL, name \
    }

static const struct verb {
    const char *name;
    void (*act)(const char *value);
    void (*open)(const char *value, char **block);
} verbs[] = {
    WORD(first),      WORD(second),        WORD(third),
    WORD(serve),      WORD(churn),         WORD(nap),
    WORD(start),      WORD(control),       WORD(state),
    WORD(leave),      WORD(handle),        WORD(miss_exec),
    WORD(detach),     WORD(move),          WORD(forget_environment),
    WORD(prompt),     WORD(check_files),   WORD(drop_privileges),
    WORD(reap),       WORD(tell_pid),      WORD(handle_once),
    WORD(claim),      WORD(reset_signals), WORD(read_urgent),
    WORD(ignore),     WORD(retitle),       BLOCK(thread),
    BLOCK(child),     BLOCK(vchild),       BLOCK(raw_child),
    BLOCK(scope),     BLOCK(repeat),       BLOCK(become),
    BLOCK(label),     WORD(allocate),      WORD(reuse_files),
    WORD(use_curl),   WORD(sweep),         WORD(confine),
    WORD(take_log),   WORD(tell_error),    BLOCK(result),
    WORD(sandbox),    WORD(landlock),      WORD(leave_raw),
    WORD(use_lowest), WORD(lock_program),  WORD(check_lock),
    WORD(open_pipe),  WORD(check_pipe),    WORD(redirect_errors),
    WORD(keep_user),
};

static const struct verb *verb_of(const char *word)
{
    size_t length = strcspn(word, "=");
    for (size_t index = 0; index < sizeof verbs / sizeof *verbs; index++)
        if (strlen(verbs[index].name) == length && strncmp(verbs[index].name, word, length) == 0)
            return &verbs[index];
    abort();
}

/* The last word of what begins at `word`. */
static char **skip(char **word)
{
    if (!verb_of(*word)->open)
        return word;
    for (word++; strcmp(*word, "end") != 0; word++)
        word = skip(word);
    return word;
}

static char **run(char **words)
{
    for (; *words && strcmp(*words, "end") != 0; words = skip(words) + 1) {
        const struct verb *verb = verb_of(*words);
        const char *equals = strchr(*words, '=');
        if (verb->act)
            verb->act(equals ? equals + 1 : NULL);
        else
            verb->open(equals ? equals + 1 : NULL, words + 1);
    }
    return words;
}

int main(int count, char **words)
{
    (void)count;
    own_path = words[0];
    run(words + 1);
    return 0;
}
