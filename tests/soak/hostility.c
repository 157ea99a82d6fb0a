/* What programs do that profilers trip over. Each act checks that it behaved as it would unprofiled. */
#include <dlfcn.h>
#include <errno.h>
#include <prof.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runtime/race_checker.h"
#include "tests/soak/soak.h"
#include "tests/support/work.h"

static void rest(uint32_t longest_us)
{
    REQUIRE(usleep(pick(longest_us)) == 0);
}

KEPT static void descend(uint32_t depth, jmp_buf *escape)
{
    if (depth > 0)
        descend(depth - 1, escape);
    else if (escape)
        longjmp(*escape, 1);
    COMPUTE_STEPS(1000);
}

void compute(void)
{
    PROFILE_ZONE("compute");
    errno = EDOM;
    descend(pick(12), NULL);
    REQUIRE(errno == EDOM);
}

static void *live_briefly(void *ending)
{
    descend(8, NULL);
    if (ending)
        pthread_exit(ending);
    return NULL;
}

static void start_threads(void)
{
    pthread_t threads[3];
    for (size_t index = 0; index < 3; index++)
        REQUIRE(pthread_create(&threads[index], NULL, live_briefly, index ? threads : NULL) == 0);
    for (size_t index = 0; index < 3; index++)
        REQUIRE(join(threads[index], "a brief thread") == (index ? threads : NULL));
    rest(4000);
}

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/common_interface_defs.h>

static pid_t soak_process;

/* The allocator's hooks. A call in a child would hang once in some thousand forks, and so every one fails. */
void __sanitizer_free_hook(const volatile void *block);
void __sanitizer_malloc_hook(const volatile void *block, size_t size);

__attribute__((visibility("default"), no_instrument_function)) void __sanitizer_free_hook(const volatile void *block)
{
    (void)block;
    if (!soak_process)
        soak_process = getpid();
    if (soak_process == getpid())
        return;
    soak_process = getpid();
    __sanitizer_print_stack_trace();
    abort();
}

__attribute__((visibility("default"), no_instrument_function)) void __sanitizer_malloc_hook(const volatile void *block,
                                                                                            size_t size)
{
    (void)size;
    __sanitizer_free_hook(block);
}
#endif

/* A sanitizer's own locks may be held at the fork, so under one the child only leaves. */
static void live_as_child(void)
{
    if (IS_SANITIZED)
        _exit(0);
    if (pick(2))
        execl("/bin/true", "true", (char *)NULL);
    prof_status status;
    {
        PROFILE_SCOPE("/dev/null", .status = &status, .collect = PROF_COLLECT_TIME | PROF_COLLECT_HEAP);
        compute();
    }
    REQUIRE(status == PROF_OK || strstr(prof_last_error(), "stays locked until exec"));
    _exit(0);
}

static void make_children(void)
{
    char name[] = "true";
    pid_t child = 0;
    if (pick(3) == 0)
        REQUIRE(posix_spawn(&child, "/bin/true", NULL, NULL, (char *[]){name, NULL}, (char *[]){NULL}) == 0);
    else if ((child = fork()) == 0)
        live_as_child();
    int status;
    REQUIRE(waitpid(child, &status, 0) == child && status == 0);
    rest(100000);
}

static void load_plugins(void)
{
    void *plugin = dlopen(pick(2) ? FIRST_PLUGIN : SECOND_PLUGIN, pick(2) ? RTLD_NOW : RTLD_LAZY);
    REQUIRE(plugin);
    int (*work)(void) = (int (*)(void))dlsym(plugin, "plugin_work");
    REQUIRE(work && work() == 42);
    REQUIRE(dlclose(plugin) == 0);
    rest(5000);
}

static void leave_early(void)
{
    jmp_buf escape;
    if (setjmp(escape) == 0)
        descend(pick(12), &escape);
    throw_and_catch();
    rest(500);
}

static __thread volatile sig_atomic_t signals_handled;

static void on_signal(int number)
{
    (void)number;
    descend(3, NULL);
    signals_handled = signals_handled + 1;
}

static void take_signals(void)
{
    sigset_t all, previous;
    sigfillset(&all);
    signals_handled = 0;
    pthread_sigmask(SIG_BLOCK, &all, &previous);
    pthread_kill(pthread_self(), SIGUSR1);
    compute();
    REQUIRE(signals_handled == 0);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    rest(500);
    /* ThreadSanitizer may leave every signal blocked: see collectors/sampler/timer.c. */
    REQUIRE(signals_handled == 1 || RACE_CHECKER_SEES_OUR_ATOMICS);
}

/* Blocks pass from thread to thread, under a lock that is often held. */
static void share_blocks(void)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static char *blocks[256];
    static const char *const routes[] = {"/", "/search", "/cart", "/pay"};
    PROFILE_LABEL("route", routes[pick(4)]);
    for (int turn = 0; turn < 20; turn++) {
        REQUIRE(pthread_mutex_lock(&lock) == 0);
        char **block = &blocks[pick(256)];
        REQUIRE(!*block || strcmp(*block, "intact") == 0);
        if (pick(2)) {
            free(*block);
            *block = NULL;
        }
        *block = realloc(*block, sizeof "intact" + pick(4000));
        REQUIRE(*block);
        memcpy(*block, "intact", sizeof "intact");
        compute();
        REQUIRE(pthread_mutex_unlock(&lock) == 0);
    }
    rest(500);
}

const struct actor hostile_actors[] = {
    {"threads", start_threads}, {"children", make_children}, {"plugins", load_plugins},   {"jumps", leave_early},
    {"signals", take_signals},  {"heap", share_blocks},      {"more heap", share_blocks}, {0},
};

void prepare_hostility(void)
{
    /* It would wake sleepers even though it is ignored, which is not the profiler's doing. */
    sigset_t child;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    REQUIRE(pthread_sigmask(SIG_BLOCK, &child, NULL) == 0);
    REQUIRE(sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal}, NULL) == 0);
}
