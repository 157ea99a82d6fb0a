/* Prints the nanoseconds that a further pass of a traced scope costs. */
#include <prof.h>
#include <stdio.h>

#include "tests/support/work.h"

#define PASSES 100000

static KEPT void callee(void)
{
    COMPUTE_STEPS(1);
}

static KEPT void pass(void)
{
    PROFILE_SCOPE("passes.folded", .mode = PROF_MODE_TRACE);
    callee();
}

static KEPT void run_passes(int count)
{
    for (int index = 0; index < count; index++)
        pass();
}

int main(void)
{
    run_passes(100);
    printf("%lu\n", CPU_NS_OF(run_passes(PASSES)) / PASSES);
    return 0;
}
