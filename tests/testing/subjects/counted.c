#include "prof.h"
#include "tests/support/work.h"
#include "tests/testing/subjects/subjects.h"

static volatile int effect;

KEPT static void leaf(void)
{
    effect++;
}

static inline __attribute__((always_inline)) void small(void)
{
    effect++;
}

static inline __attribute__((always_inline)) void small_and_never_called(void)
{
    effect--;
}

KEPT void call_leaf(int times)
{
    for (int time = 0; time < times; time++) {
        leaf();
        small();
    }
}

KEPT static void turn(int depth)
{
    recurse(depth);
}

KEPT void recurse(int depth)
{
    leaf();
    if (depth == 0)
        return;
    recurse(depth - 1);
    turn(depth - 1);
}

KEPT void never_called(void)
{
    small_and_never_called();
}

KEPT PROF_NO_TRACE void exempt(void)
{
    small();
}

KEPT void counted_work(unsigned ms)
{
    COMPUTE_US(ms * 1000);
}

KEPT void counted_use_header(void)
{
    inlined_from_header();
    called_from_header();
}
