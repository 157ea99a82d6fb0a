/*
 * A program that knows nothing of libprof, for sampling from outside. It says "ready", and then does what each line of
 * its input says. After each piece of work it prints the function's name and the microseconds of CPU time it took.
 */
#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static long cpu_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

#define WORK(name)                                                \
    void *name(void *ms);                                         \
    __attribute__((noinline)) void *name(void *ms)                \
    {                                                             \
        const long began = cpu_us();                              \
        while (cpu_us() - began < 1000 * (long)ms)                \
            for (volatile int count = 0; count < 100000; count++) \
                continue;                                         \
        dprintf(STDOUT_FILENO, #name " %ld\n", cpu_us() - began); \
        return NULL;                                              \
    }

#ifdef PLUGIN
#define WORK_NAMED_BY(macro) WORK(macro)
WORK_NAMED_BY(PLUGIN)
#else
WORK(in_main)
WORK(in_thread)
WORK(in_child)
WORK(in_depth)

static void *named_thread(void *ms)
{
    prctl(PR_SET_NAME, "worker");
    in_thread(ms);
    return ms;
}

static void *do_nothing(void *unused)
{
    return unused;
}

static void run_thread(void *(*body)(void *), long argument)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, body, (void *)argument) != 0 || pthread_join(thread, NULL) != 0)
        exit(EXIT_FAILURE);
}

__attribute__((noinline)) static void with_large_frame(long ms)
{
    char frame[100000];
    __asm__ volatile("" : : "r"(frame) : "memory");
    in_depth((void *)ms);
    __asm__ volatile("" : : "r"(frame) : "memory");
}

/* Less than the time between two samples. */
__attribute__((noinline)) static long in_turn(void)
{
    const long began = cpu_us();
    while (cpu_us() - began < 300)
        for (volatile int count = 0; count < 50000; count++)
            continue;
    return cpu_us() - began;
}

/* On one CPU, so that it switches straight to each thread and back. */
__attribute__((noinline)) static void between_threads(long count)
{
    cpu_set_t cpus = {0};
    CPU_SET(sched_getcpu(), &cpus);
    sched_setaffinity(0, sizeof cpus, &cpus);
    long total_us = 0;
    for (; count > 0; count--) {
        total_us += in_turn();
        run_thread(do_nothing, 0);
    }
    dprintf(STDOUT_FILENO, "in_turn %ld\n", total_us);
}

static void *serve(void *unused);

static void obey(const char *word, const char *text)
{
    const long number = strtol(text, NULL, 10);
    if (strcmp(word, "main") == 0)
        in_main((void *)number);
    if (strcmp(word, "thread") == 0)
        run_thread(named_thread, number);
    if (strcmp(word, "deep") == 0)
        with_large_frame(number);
    for (long count = 0; strcmp(word, "threads") == 0 && count < number; count++)
        run_thread(do_nothing, 0);
    if (strcmp(word, "between") == 0)
        between_threads(number);
    if (strcmp(word, "child") == 0 && fork() == 0)
        _exit(in_child((void *)number) != NULL);
    wait(NULL);
    if (strcmp(word, "exec") == 0)
        execl(text, text, NULL);
    if (strcmp(word, "hide") == 0)
        prctl(PR_SET_DUMPABLE, 0);
    if (strcmp(word, "leave") == 0 && pthread_create(&(pthread_t){0}, NULL, serve, NULL) == 0)
        pthread_exit(NULL);
#ifndef STATIC
    static void *plugin;
    if (strcmp(word, "load") == 0 && (!plugin || dlclose(plugin) == 0))
        plugin = dlopen(text, RTLD_NOW);
    if (strcmp(word, "call") == 0)
        ((void *(*)(void *))dlsym(plugin, text))((void *)100);
#endif
}

__attribute__((noinline)) static void *serve(void *unused)
{
    char word[32], text[256];
    while (dprintf(STDOUT_FILENO, "ready\n") > 0 && scanf("%31s %255s", word, text) == 2)
        obey(word, text);
    return unused;
}

int main(void)
{
    exit(serve(NULL) != NULL);
}
#endif
