/*
 * Prints the state that a program shares with the profiler: as main begins, and again after it has set that state and
 * done some work. The output must be the same with a scope around the work, under the preload library, and with
 * neither.
 *
 * usage: process_state [KEY=VALUE...]    the options of the scope; without any, there is no scope
 */
#include <dlfcn.h>
#include <errno.h>
#include <fenv.h>
#include <locale.h>
#include <prof.h>
#include <pthread.h>
#include <pwd.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>
#include <wchar.h>

#define SHOW(value) printf("%s = %lld\n", #value, (long long)(value))
#define SHOW_TEXT(value) show_text(#value, value)

static volatile sig_atomic_t signals_caught;

static void show_text(const char *name, const char *text)
{
    printf("%s = %s\n", name, text ? text : "NULL");
}

static void show_libc_state(int error)
{
    SHOW(error);
    SHOW(fetestexcept(FE_ALL_EXCEPT));
    SHOW(fegetexcept());
    SHOW(fegetround());
    SHOW_TEXT(dlerror());
    SHOW_TEXT(setlocale(LC_ALL, NULL));
    SHOW(uselocale(NULL) == LC_GLOBAL_LOCALE);
    SHOW(fwide(stderr, 0));
    SHOW(random());
    SHOW(lrand48());
    SHOW(optind);
    for (char **variable = environ; *variable; variable++)
        if (strncmp(*variable, "PROF_", 5) != 0 && strncmp(*variable, "LD_PRELOAD=", 11) != 0)
            SHOW_TEXT(*variable);
}

static void show_kernel_state(void)
{
    char text[4096];
    SHOW_TEXT(getcwd(text, sizeof text));
    SHOW(umask(027));
    SHOW(prctl(PR_GET_DUMPABLE));
    SHOW(prctl(PR_GET_TIMERSLACK));
    SHOW(prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0));
    SHOW(getpriority(PRIO_PROCESS, 0));
    cpu_set_t cpus;
    SHOW(sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? CPU_COUNT(&cpus) : -1);
    struct rlimit limit;
    for (int resource = 0; resource < RLIM_NLIMITS; resource++)
        SHOW(getrlimit(resource, &limit) == 0 ? limit.rlim_cur : 0);
    struct itimerval timer;
    SHOW(getitimer(ITIMER_REAL, &timer) == 0 && timerisset(&timer.it_value));
    SHOW(waitpid(-1, NULL, WNOHANG | __WALL));
    int lowest_descriptor = dup(STDOUT_FILENO);
    SHOW(lowest_descriptor);
    close(lowest_descriptor);
    stack_t alternate;
    SHOW(sigaltstack(NULL, &alternate) == 0 ? alternate.ss_flags : -1);
    struct sigaction action;
    SHOW(sigaction(SIGTERM, NULL, &action) == 0 && action.sa_handler == SIG_DFL);
    sigset_t blocked, pending;
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    sigpending(&pending);
    for (int number = 1; number < NSIG; number++)
        if (sigismember(&blocked, number) == 1 || sigismember(&pending, number) == 1)
            printf("signal %d: blocked %d, pending %d\n", number, sigismember(&blocked, number),
                   sigismember(&pending, number));
    SHOW(signals_caught);
}

static void catch_signal(int number)
{
    signals_caught = number;
}

static void set_state(void)
{
    setlocale(LC_ALL, "C.UTF-8");
    fwide(stderr, 1);
    srandom(7);
    srand48(7);
    alarm(1000);
    signal(SIGCHLD, catch_signal);
    signal(SIGXFSZ, catch_signal);
    signal(SIGPIPE, catch_signal);
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGUSR1);
    pthread_sigmask(SIG_BLOCK, &blocked, NULL);
    raise(SIGUSR1);
    fesetround(FE_UPWARD);
    feclearexcept(FE_ALL_EXCEPT);
    feenableexcept(FE_ALL_EXCEPT); /* an inexact division of ours would now be fatal */
}

static void *work(void *unused)
{
    PROFILE_LABEL("kind", "work");
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    for (size_t round = 0; round < 400; round++) {
        pthread_mutex_lock(&lock);
        void *volatile block = malloc(1 + round * 100);
        for (volatile int step = 0; step < 20000; step++) {
        }
        free(block);
        pthread_mutex_unlock(&lock);
    }
    return unused;
}

static void work_in_two_threads(void)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, work, NULL) != 0)
        abort();
    work(NULL);
    pthread_join(thread, NULL);
}

static void say_goodbye(void)
{
    puts("the exit handler ran");
}

int main(int count, char **arguments)
{
    show_libc_state(errno);
    show_kernel_state();
    atexit(say_goodbye);

    /* These functions keep a result or a position in static storage. */
    char words[] = "one two";
    strtok(words, " ");
    const struct tm *date = gmtime(&(time_t){86400});
    const struct passwd *user = getpwuid(1);
    const char *unknown_error = strerror(12345);
    set_state();

    prof_options options = PROF_OPTIONS(.output = "state.%t.prof", .format = "text,html,pprof,pstats,callgrind");
    for (int index = 1; index < count; index++) {
        char *value = strchr(arguments[index], '=');
        *value++ = '\0';
        if (prof_options_set(&options, arguments[index], value) != PROF_OK)
            return 2;
    }
    errno = EDOM;
    if (count > 1 && prof_start(&options) != PROF_OK)
        return 3;
    SHOW_TEXT(dlerror());
    dlopen("/no/such/library", RTLD_NOW); /* only now, since the first start may use the loader */
    work_in_two_threads();
    prof_status status = count > 1 ? prof_stop() : PROF_OK;

    SHOW_TEXT(unknown_error);
    show_libc_state(errno);
    show_kernel_state();
    SHOW_TEXT(strtok(NULL, " "));
    SHOW(date->tm_year);
    SHOW_TEXT(user ? user->pw_name : NULL);
    return status == PROF_OK ? 0 : 4;
}
