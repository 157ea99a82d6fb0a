/* Does what each argument says, WORD or WORD=VALUE. With -DLINKED it can profile itself. */
#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define REQUIRE(condition) ((condition) ? (void)0 : (perror(#condition), exit(1)))
#define KIB(text) ((size_t)atol(text) * 1024)

static void *volatile block;

static inline __attribute__((always_inline)) void inlined_part(void)
{
    block = malloc(4000000);
    free(block);
    for (volatile int turn = 0; turn < 20000000; turn++) {
    }
}

__attribute__((noinline)) void work(const char *unused)
{
    (void)unused;
    inlined_part();
}

static void nap(const char *milliseconds)
{
    usleep((useconds_t)strtoul(milliseconds, NULL, 10) * 1000);
}

#ifdef LINKED
#include <prof.h>

static void start(const char *output)
{
    REQUIRE(prof_start(&PROF_OPTIONS(.output = output, .format = "folded,pprof",
                                     .collect = PROF_COLLECT_TIME | PROF_COLLECT_HEAP | PROF_COLLECT_LOCKS)) ==
            PROF_OK);
}

static void stop(const char *unused)
{
    (void)unused;
    REQUIRE(prof_stop() == PROF_OK);
}

static void leave(void *unused)
{
    (void)unused;
    pthread_exit(NULL);
}

static void *call_and_leave(void *output)
{
    prof_call(&PROF_OPTIONS(.output = output), leave, NULL);
    return NULL;
}

static void exit_in_call(const char *output)
{
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, call_and_leave, (void *)output) == 0 && pthread_join(thread, NULL) == 0);
}
#endif

static int print_module(struct dl_phdr_info *info, size_t size, void *unused)
{
    (void)unused;
    (void)size;
    puts(basename(info->dlpi_name));
    return 0;
}

static void modules(const char *unused)
{
    (void)unused;
    dl_iterate_phdr(print_module, NULL);
}

static void plugin(const char *path)
{
    void *handle = dlopen(path, RTLD_NOW | RTLD_GLOBAL);
    REQUIRE(handle && ((int (*)(void))dlsym(handle, "ask"))() == 42);
}

static void show(const char *path)
{
    char line[512];
    FILE *file = fopen(path, "r");
    while (fgets(line, sizeof line, file))
        fputs(line, stdout);
    fclose(file);
}

static void jail(const char *path)
{
    REQUIRE(chroot(path) == 0 && chdir("/") == 0);
}

static void become(const char *user)
{
    REQUIRE(setuid((uid_t)atoi(user)) == 0);
}

static void child(const char *unused)
{
    (void)unused;
    int status;
    pid_t pid = fork();
    if (pid > 0)
        exit(waitpid(pid, &status, 0) != pid || status != 0);
}

static void lock(const char *flags)
{
    puts(mlockall(atoi(flags)) == 0 ? "locked" : "refused");
}

static void limit(const char *resource_and_kib)
{
    size_t bytes = KIB(strchr(resource_and_kib, ',') + 1);
    REQUIRE(setrlimit(atoi(resource_and_kib), &(struct rlimit){bytes, bytes}) == 0);
}

/* Prints whether the new memory is resident, as locked memory is. */
static void map(const char *kib)
{
    unsigned char resident;
    char *pages = mmap(NULL, KIB(kib), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(pages != MAP_FAILED && mincore(pages, 1, &resident) == 0);
    puts(resident & 1 ? "resident" : "absent");
}

/* Prints whether data that it never touched is resident. */
static void probe(const char *unused)
{
    (void)unused;
    static _Alignas(65536) char untouched[3 * 65536];
    unsigned char resident;
    REQUIRE(mincore(untouched + 65536, 1, &resident) == 0);
    puts(resident & 1 ? "resident" : "absent");
}

/* clang-format off */
#define WORD(name) {#name, name}
static const struct {
    const char *name;
    void (*act)(const char *value);
} words[] = {
    WORD(work), WORD(modules), WORD(plugin), WORD(show), WORD(jail), WORD(become), WORD(child), WORD(lock),
    WORD(limit), WORD(map), WORD(probe), WORD(nap),
#ifdef LINKED
    WORD(start), WORD(stop), WORD(exit_in_call),
#endif
};
/* clang-format on */

int main(int count, char **arguments)
{
    for (int index = 1; index < count; index++) {
        char *value = arguments[index];
        const char *name = strsep(&value, "=");
        size_t word = 0;
        while (strcmp(words[word].name, name) != 0)
            REQUIRE(++word < sizeof words / sizeof *words);
        words[word].act(value);
    }
}
