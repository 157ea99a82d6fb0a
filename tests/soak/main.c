/*
 * Random starts, stops, flushes and pauses, with all collectors, against threads, forks, dlopen, exceptions and
 * signals. It fails on a crash, a hang, a wrong result, or resources that grow.
 *
 * usage: soak SECONDS [SEED]
 */
#include <dirent.h>
#include <ftw.h>
#include <glob.h>
#include <inttypes.h>
#include <malloc.h>
#include <prof.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "runtime/race_checker.h"
#include "runtime/random.h"
#include "tests/soak/soak.h"
#include "tests/support/work.h"

#define ROUNDS 10
#define MAX_PLAYERS 16
#define HANG_SECONDS 60

/* Caches, and the profiles of repeated scopes, fill during the first rounds. */
#define WARM_ROUNDS 4
#define SHORTEST_RUN_THAT_WARMS_UP 120
#define MEMORY_SLACK_KIB 4096

static struct player {
    const struct actor *actor;
    pthread_t thread;
    uint64_t random;
    _Atomic uint64_t acts;
} players[MAX_PLAYERS];
static size_t player_count;
static atomic_bool is_playing;
static __thread uint64_t random_state;

uint32_t pick(uint32_t choices)
{
    return (uint32_t)random_below(&random_state, choices);
}

void give_up(const char *file, int line, const char *what)
{
    fprintf(stderr, "%s:%d: %s\nThe last error: %s\n", file, line, what, prof_last_error());
    abort();
}

void *join(pthread_t thread, const char *name)
{
    /* clang 14's ThreadSanitizer deadlocks if a signal comes while a join frees a stack. */
    sigset_t blocked, previous;
    (RACE_CHECKER_SEES_OUR_ATOMICS ? sigfillset : sigemptyset)(&blocked);
    pthread_sigmask(SIG_BLOCK, &blocked, &previous);
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += HANG_SECONDS;
    void *ending = NULL;
    if (pthread_timedjoin_np(thread, &ending, &deadline) != 0)
        give_up("hung", 0, name);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    return ending;
}

static void *play(void *argument)
{
    struct player *player = argument;
    pthread_setname_np(pthread_self(), player->actor->name);
    random_state = player->random;
    while (is_playing) {
        player->actor->act();
        player->acts++;
    }
    player->random = random_state;
    return NULL;
}

static void enlist(const struct actor *actors, uint64_t *seed)
{
    for (; actors->name; actors++) {
        REQUIRE(player_count < MAX_PLAYERS);
        players[player_count].actor = actors;
        players[player_count++].random = random_next(seed);
    }
}

static void play_round(double seconds)
{
    is_playing = true;
    for (size_t index = 0; index < player_count; index++)
        REQUIRE(pthread_create(&players[index].thread, NULL, play, &players[index]) == 0);
    REQUIRE(usleep((useconds_t)(seconds * 1e6)) == 0);
    is_playing = false;
    for (size_t index = 0; index < player_count; index++)
        join(players[index].thread, players[index].actor->name);
    stop_steering();
}

struct usage {
    long resident_kib, heap_kib, descriptors, threads;
};

static long count_descriptors(void)
{
    DIR *folder = opendir("/proc/self/fd");
    REQUIRE(folder);
    long count = 0;
    for (const struct dirent *entry; (entry = readdir(folder));)
        count += entry->d_name[0] != '.';
    closedir(folder);
    return count;
}

/* A repeated scope keeps one of each of our threads, from the first pass that needs it. Those are not counted. */
static long count_threads(void)
{
    glob_t names;
    REQUIRE(glob("/proc/self/task/*/comm", 0, NULL, &names) == 0);
    char ours[256] = "";
    long count = 0;
    for (size_t index = 0; index < names.gl_pathc; index++) {
        char name[32] = "";
        FILE *file = fopen(names.gl_pathv[index], "re");
        if (!file) /* it has ended */
            continue;
        if (fgets(name, sizeof name, file) && strncmp(name, "prof-", strlen("prof-")) == 0 && !strstr(ours, name))
            strncat(ours, name, sizeof ours - strlen(ours) - 1);
        else
            count++;
        fclose(file);
    }
    globfree(&names);
    return count;
}

static long resident_kib(void)
{
    FILE *status = fopen("/proc/self/status", "re");
    REQUIRE(status);
    long kib = 0;
    for (char line[256]; fgets(line, sizeof line, status);)
        if (strncmp(line, "RssAnon:", strlen("RssAnon:")) == 0)
            kib = strtol(line + strlen("RssAnon:"), NULL, 10);
    fclose(status);
    return kib;
}

static struct usage measure_usage(void)
{
    malloc_trim(0);
    struct mallinfo2 heap = mallinfo2();
    return (struct usage){resident_kib(), (long)((heap.uordblks + heap.hblkhd) / 1024), count_descriptors(),
                          count_threads()};
}

static long larger(long one, long other)
{
    return one > other ? one : other;
}

/* What a repeated scope holds between passes comes and goes, hence the slack. */
static void require_flat(const struct usage *rounds, bool has_warmed_up)
{
    struct usage early = {0};
    for (int round = 0; round < WARM_ROUNDS; round++)
        early = (struct usage){
            larger(early.resident_kib, rounds[round].resident_kib), larger(early.heap_kib, rounds[round].heap_kib),
            larger(early.descriptors, rounds[round].descriptors), larger(early.threads, rounds[round].threads)};
    const struct usage *last = &rounds[ROUNDS - 1];
    REQUIRE(last->descriptors <= early.descriptors + 2);
    REQUIRE(last->threads <= early.threads + 2);
    if (has_warmed_up && !IS_SANITIZED) {
        REQUIRE(last->heap_kib <= early.heap_kib + MEMORY_SLACK_KIB);
        REQUIRE(last->resident_kib <= early.resident_kib + 2 * MEMORY_SLACK_KIB);
    } else {
        printf("Memory is not judged in a run under %d s, or under a sanitizer.\n", SHORTEST_RUN_THAT_WARMS_UP);
    }
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    return remove(path);
}

int main(int count, char **arguments)
{
    double seconds = count > 1 ? strtod(arguments[1], NULL) : 0;
    uint64_t seed = count > 2 ? strtoull(arguments[2], NULL, 10) : 1;
    if (seconds <= 0) {
        fputs("usage: soak SECONDS [SEED]\n", stderr);
        return 2;
    }
    char folder[] = "/tmp/prof-soak-XXXXXX";
    REQUIRE(mkdtemp(folder) && chdir(folder) == 0);
    setvbuf(stdout, NULL, _IOLBF, 0);
    prepare_steering();
    prepare_hostility();
    enlist(steering_actors, &seed);
    enlist(hostile_actors, &seed);

    struct usage rounds[ROUNDS];
    puts("seconds  resident KiB  heap KiB  descriptors  threads");
    for (int round = 0; round < ROUNDS; round++) {
        play_round(seconds / ROUNDS);
        struct usage usage = rounds[round] = measure_usage();
        printf("%7.0f  %12ld  %8ld  %11ld  %7ld\n", seconds / ROUNDS * (round + 1), usage.resident_kib, usage.heap_kib,
               usage.descriptors, usage.threads);
    }
    for (size_t index = 0; index < player_count; index++) {
        printf("%s: %" PRIu64 " times\n", players[index].actor->name, players[index].acts);
        REQUIRE(players[index].acts > 0);
    }
    require_flat(rounds, seconds >= SHORTEST_RUN_THAT_WARMS_UP);
    REQUIRE(nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS) == 0);
    /* Repeated scopes would write once more at exit, into the folder that is gone. */
    _exit(0);
}
