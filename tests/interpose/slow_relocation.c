/* A plugin that stops in the middle of being relocated: its resolver tells the test, then dawdles. */
#include <stdatomic.h>

#include "tests/interpose/fixtures.h"

extern atomic_int relocation_began;

static int chosen(int number)
{
    return number;
}

__attribute__((used, no_sanitize("address", "undefined"))) static int (*choose(void))(int)
{
    relocation_began = 1;
    for (volatile int step = 0; step < 30000000; step++)
        continue;
    return chosen;
}

static int slowly_bound(int number) __attribute__((ifunc("choose")));

struct answers ask(void)
{
    return (struct answers){.call = plain(slowly_bound(1))};
}
