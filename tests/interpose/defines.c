#include "tests/interpose/fixtures.h"

int plain(int number)
{
    return number;
}

int (*plain_pointer)(int) = plain;

int interposed(int number)
{
    return number;
}

static int chosen(int number)
{
    return number;
}

__attribute__((used, no_sanitize_address)) static int (*choose(void))(int)
{
    return chosen;
}

int indirect(int number) __attribute__((ifunc("choose")));

int oldest_code(int number);
int oldest_code(int number)
{
    (void)number;
    return -1;
}

int newest_code(int number);
int newest_code(int number)
{
    return number;
}

int middle_code(int number) __attribute__((alias("newest_code")));

__asm__(".symver oldest_code, versioned@V1\n"
        ".symver middle_code, versioned@V2\n"
        ".symver newest_code, versioned@@V3");
