/* Functions for which compilers lay out frames in different ways. */
#include <alloca.h>
#include <stdlib.h>

#include "tests/unwind/walks/walks.h"

static volatile size_t unknown_size = 200;
static leaf_function *volatile comparing_leaf;

KEPT static void with_small_frame(leaf_function *leaf)
{
    leaf();
}

KEPT static void with_large_frame(leaf_function *leaf)
{
    char buffer[70000];
    KEEP(buffer);
    leaf();
    with_small_frame(leaf);
}

KEPT static void with_alloca(leaf_function *leaf)
{
    KEEP(alloca(unknown_size));
    leaf();
    with_large_frame(leaf);
}

KEPT static void with_alignment(leaf_function *leaf)
{
    char buffer[64] __attribute__((aligned(256)));
    KEEP(buffer);
    leaf();
    with_alloca(leaf);
}

KEPT static void with_stack_arguments(leaf_function *leaf, long a, long b, long c, long d, long e, long f, long g,
                                      long h)
{
    with_alignment(leaf);
    leaf();
    KEEP(a + b + c + d + e + f + g + h);
}

/* gcc finds this frame through a register of its own, and describes that with expressions. */
KEPT static void with_alignment_and_alloca(leaf_function *leaf)
{
    char buffer[64] __attribute__((aligned(64)));
    KEEP(buffer);
    KEEP(alloca(unknown_size));
    leaf();
    with_stack_arguments(leaf, 1, 2, 3, 4, 5, 6, 7, 8);
}

KEPT static size_t with_many_registers(leaf_function *leaf, int depth)
{
    if (depth == 0) {
        with_alignment_and_alloca(leaf);
        return 0;
    }
    size_t a = unknown_size, b = unknown_size, c = unknown_size, d = unknown_size, e = unknown_size;
    leaf();
    return (((with_many_registers(leaf, depth - 1) * a + b) * c) ^ d) * e;
}

__attribute__((noinline)) static size_t with_tail_call(leaf_function *leaf)
{
    return with_many_registers(leaf, 2);
}

KEPT static int compare(const void *left, const void *right)
{
    comparing_leaf();
    KEEP(with_tail_call(comparing_leaf));
    return *(const int *)left - *(const int *)right;
}

KEPT void call_through_every_shape(leaf_function *leaf)
{
    int numbers[] = {2, 1};
    comparing_leaf = leaf;
    qsort(numbers, 2, sizeof *numbers, compare);
}
