/*
 * Prints the nanoseconds that one pair of calls takes with the hooks and without, in a process that has a second
 * thread.
 *
 * usage: pairs heap|deep|varied|growing|level|mutex plain|profiled|stopped
 * A session's options come from the environment.
 */
#include <prof.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define BATCHES 101
#define BATCH_NS 1e6

/* With heap, deep, batch_ns, main and the three frames that start a program, the stack is 10 frames deep. */
#define EXTRA_FRAMES 3

#define KEPT __attribute__((noinline))

/*
 * One process times both in turn. Addresses taken before the first session lead past the hooks, once the code at the
 * allocator's entries has been put back.
 */
struct functions {
    void *(*volatile malloc)(size_t);
    void (*volatile free)(void *);
    int (*volatile lock)(pthread_mutex_t *);
    int (*volatile unlock)(pthread_mutex_t *);
};

static struct functions *calls;

static KEPT struct functions *take_addresses(void)
{
    struct functions *taken = malloc(sizeof *taken);
    if (!taken)
        exit(EXIT_FAILURE);
    *taken = (struct functions){malloc, free, pthread_mutex_lock, pthread_mutex_unlock};
    return taken;
}

struct entries {
    uint64_t malloc, free;
};

static struct entries read_entries(const struct functions *functions)
{
    return (struct entries){*(const uint64_t *)functions->malloc, *(const uint64_t *)functions->free};
}

static void write_code(void *place, uint64_t word)
{
    void *page = (void *)((uintptr_t)place & -(uintptr_t)getpagesize());
    if (*(uint64_t *)place == word)
        return;
    if (mprotect(page, 1, PROT_READ | PROT_WRITE | PROT_EXEC) != 0)
        exit(EXIT_FAILURE);
    *(uint64_t *)place = word;
    __builtin___clear_cache(place, (char *)place + sizeof word);
}

static void write_entries(const struct functions *functions, struct entries entries)
{
    write_code((void *)functions->malloc, entries.malloc);
    write_code((void *)functions->free, entries.free);
}

static KEPT void heap(long pairs)
{
    const struct functions *call = calls;
    for (long pair = 0; pair < pairs; pair++)
        call->free(call->malloc(16 + (size_t)pair % 8 * 16));
}

static KEPT void descend(long pairs, int frames)
{
    if (frames > 1)
        descend(pairs, frames - 1);
    else
        heap(pairs);
    __asm__ volatile("");
}

static void deep(long pairs)
{
    descend(pairs, EXTRA_FRAMES);
    __asm__ volatile("");
}

/* Two stacks that differ only far from the leaf take turns, so that neither is known from the time before. */
static void varied(long pairs)
{
    for (; pairs > 0; pairs -= 2) {
        descend(1, EXTRA_FRAMES);
        descend(1, EXTRA_FRAMES);
    }
}

/* Allocations alone. Each is a new peak, unless a larger block has been freed before. */
static void growing(long blocks)
{
    const struct functions *call = calls;
    while (blocks-- > 0)
        call->malloc(16);
}

static void level(long blocks)
{
    static bool has_peaked;
    if (!has_peaked)
        calls->free(calls->malloc((size_t)1 << 30));
    has_peaked = true;
    growing(blocks);
}

static void mutex(long pairs)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    while (pairs-- > 0) {
        calls->lock(&lock);
        calls->unlock(&lock);
    }
}

static KEPT double batch_ns(void (*work)(long), long pairs)
{
    struct timespec began, ended;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &began);
    work(pairs);
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &ended);
    return (double)(ended.tv_sec - began.tv_sec) * 1e9 + (double)(ended.tv_nsec - began.tv_nsec);
}

static int compare(const void *left, const void *right)
{
    return (*(const double *)left > *(const double *)right) - (*(const double *)left < *(const double *)right);
}

static double median(double values[BATCHES])
{
    qsort(values, BATCHES, sizeof *values, compare);
    return values[BATCHES / 2];
}

static void *sleep_for_good(void *unused)
{
    pause();
    return unused;
}

int main(int count, char **arguments)
{
    static const struct {
        const char *name;
        void (*work)(long);
    } works[] = {{"heap", heap},       {"deep", deep},   {"varied", varied},
                 {"growing", growing}, {"level", level}, {"mutex", mutex}};
    void (*work)(long) = NULL;
    for (size_t index = 0; count == 3 && index < sizeof works / sizeof *works; index++)
        work = strcmp(works[index].name, arguments[1]) == 0 ? works[index].work : work;
    pthread_t thread;
    if (!work || pthread_create(&thread, NULL, sleep_for_good, NULL) != 0)
        return EXIT_FAILURE;
    struct functions *plain = take_addresses();
    struct entries as_built = read_entries(plain);
    if (strcmp(arguments[2], "plain") != 0 && prof_start(NULL) != PROF_OK)
        return EXIT_FAILURE;
    if (strcmp(arguments[2], "stopped") == 0)
        prof_discard();

    struct functions *hooked = calls = take_addresses();
    struct entries redirected = read_entries(plain);
    long pairs = 1000;
    while (batch_ns(work, pairs) < BATCH_NS)
        pairs *= 2;
    double hooked_ns[BATCHES], plain_ns[BATCHES];
    for (int batch = 0; batch < BATCHES; batch++) {
        calls = hooked;
        write_entries(plain, redirected);
        hooked_ns[batch] = batch_ns(work, pairs) / (double)pairs;
        calls = plain;
        write_entries(plain, as_built);
        plain_ns[batch] = batch_ns(work, pairs) / (double)pairs;
    }
    printf("%f %f ns\n", median(hooked_ns), median(plain_ns));
    return EXIT_SUCCESS;
}
