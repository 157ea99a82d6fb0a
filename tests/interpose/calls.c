#include "tests/interpose/fixtures.h"

int oldest_version(int number);
int middle_version(int number);
__asm__(".symver oldest_version, versioned@V1\n"
        ".symver middle_version, versioned@V2");

static int (*const table[])(int) = {plain, indirect};
static int in_constructor;

__attribute__((constructor)) static void construct(void)
{
    in_constructor = plain(1);
}

struct answers ask(void)
{
    volatile int first = 0;
    return (struct answers){
        plain(1), table[first](1), indirect(1), middle_version(1), oldest_version(1), in_constructor,
    };
}
