/*
 * Prints the nanoseconds that each shape of work takes, and that a yardstick without calls takes beside it: as a
 * trace reports them, or with PROF_DISABLE as the clock does.
 */
#include <prof.h>
#include <stdio.h>
#include <stdlib.h>

#include "tests/support/work.h"

#define ROUNDS 10
#define TABLE_SIZE (16u << 20)

static uint64_t state = 1;
static uint32_t *table;

#define MIX(steps)                                                        \
    for (long step = 0; step < (steps); step++) {                         \
        state = (state ^ state >> 29) * UINT64_C(0xbf58476d1ce4e5b9) + 1; \
        __asm__ volatile("" : "+r"(state));                               \
    }

#define REPEAT(count) for (long call = 0; call < (count); call++)

/* clang-format off */
static KEPT void yardstick(void) { MIX(2000000) }

static KEPT void mix_4(void) { MIX(4) }
static KEPT void mix_16(void) { MIX(16) }
static KEPT void mix_64(void) { MIX(64) }
static KEPT void calls_of_4_steps(void) { REPEAT(400000) mix_4(); }
static KEPT void calls_of_16_steps(void) { REPEAT(120000) mix_16(); }
static KEPT void calls_of_64_steps(void) { REPEAT(30000) mix_64(); }

static KEPT void mix_seldom_long(long call) { MIX(call % 50000 == 0 ? 400000 : 8) }
static KEPT void rare_slow_calls(void) { REPEAT(150000) mix_seldom_long(call); }

static KEPT void middle(void) { MIX(8) mix_16(); mix_4(); }
static KEPT void nested_calls(void) { REPEAT(70000) middle(); }

static KEPT void branch(int levels) { MIX(12) if (levels > 0) { branch(levels - 1); branch(levels - 1); } }
static KEPT void recursion(void) { branch(16); }

static KEPT void look_up(void) { state = state * 5 + table[(state >> 8) % TABLE_SIZE] + 0x9e3779b97f4a7c15; }
static KEPT void dependent_loads(void) { REPEAT(30000) look_up(); }

static KEPT uint32_t fetch(uint64_t key) { return table[(key * 0x9e3779b97f4a7c15 >> 24) % TABLE_SIZE]; }
static KEPT void independent_loads(void) { uint64_t sum = 0, first = state; REPEAT(300000) sum += fetch(first + (uint64_t)call); state += sum; }

static KEPT long fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
static KEPT void empty_calls(void) { REPEAT(2) state += (uint64_t)fibonacci(28); }
/* clang-format on */

#define SHAPE(function)     \
    {                       \
#function, function \
    }
static const struct {
    const char *name;
    void (*run)(void);
} shapes[] = {
    SHAPE(calls_of_4_steps), SHAPE(calls_of_16_steps), SHAPE(calls_of_64_steps),
    SHAPE(rare_slow_calls),  SHAPE(nested_calls),      SHAPE(recursion),
    SHAPE(dependent_loads),  SHAPE(independent_loads), SHAPE(empty_calls),
};

static void measure(const char *name, void (*run)(void))
{
    uint64_t shape_ns = 0, yardstick_ns = 0;
    prof_profile *profile = NULL;
    {
        PROFILE_SCOPE(NULL, .mode = PROF_MODE_TRACE, .result = &profile);
        for (int round = 0; round < ROUNDS; round++) {
            shape_ns += CPU_NS_OF(run());
            yardstick_ns += CPU_NS_OF(yardstick());
        }
    }
    if (profile) {
        prof_profile_total(profile, name, PROF_METRIC_TIME, &shape_ns);
        prof_profile_total(profile, "yardstick", PROF_METRIC_TIME, &yardstick_ns);
    }
    prof_profile_free(profile);
    printf("%s %lu %lu\n", name, shape_ns, yardstick_ns);
}

int main(void)
{
    table = malloc(TABLE_SIZE * sizeof *table);
    if (!table)
        return 1;
    for (uint32_t index = 0; index < TABLE_SIZE; index++)
        table[index] = index * 2654435761u;
    for (size_t index = 0; index < sizeof shapes / sizeof *shapes; index++)
        measure(shapes[index].name, shapes[index].run);
    free(table);
    return 0;
}
