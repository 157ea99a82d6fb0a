/* The soak's parts: threads that steer the profiler at random, and threads that make its life hard. */
#pragma once
#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A thread repeats `act` for the whole soak. */
struct actor {
    const char *name;
    void (*act)(void);
};

/* Each list ends with a nameless one. */
extern const struct actor steering_actors[];
extern const struct actor hostile_actors[];

void prepare_steering(void);
void prepare_hostility(void);

/* Ends whatever session runs. */
void stop_steering(void);

/* From the calling thread's own seeded sequence. */
uint32_t pick(uint32_t choices);

/* Returns what the thread returned. A thread that takes a minute has hung. */
void *join(pthread_t thread, const char *name);

/* A few microseconds of calls, in one of a bounded number of shapes. */
void compute(void);

void throw_and_catch(void);

#define REQUIRE(condition) ((condition) ? (void)0 : give_up(__FILE__, __LINE__, #condition))
__attribute__((noreturn)) void give_up(const char *file, int line, const char *what);

#ifdef __cplusplus
}
#endif
