#include <stdlib.h>

#include "tests/support/work.h"
#include "tests/testing/subjects/subjects.h"

void *volatile kept_block;

static inline __attribute__((always_inline)) void make_block(size_t size)
{
    kept_block = malloc(size);
}

KEPT void allocate(int blocks, size_t size)
{
    for (int block = 0; block < blocks; block++) {
        make_block(size);
        free(kept_block);
    }
}

KEPT void allocate_nothing(void)
{
    kept_block = NULL;
}

KEPT void leak(size_t size)
{
    kept_block = malloc(size);
}

void *allocate_last(size_t size)
{
    return malloc(size);
}

void hand_over(void)
{
    allocate(3, 8);
}

KEPT void heavy(unsigned ms)
{
    COMPUTE_US(ms * 1000);
}

KEPT void light(unsigned ms)
{
    COMPUTE_US(ms * 1000);
}

KEPT void plain_use_header(void)
{
    inlined_from_header();
    called_from_header();
}
