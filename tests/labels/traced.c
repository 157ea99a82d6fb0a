#include "tests/labels/labelling.h"

static KEPT void traced_step(void)
{
    COMPUTE_US(500);
}

void traced_work(void)
{
    traced_step();
    for (int step = 0; step < 5; step++) {
        PROFILE_LABEL("route", step < 2 ? "a" : "b");
        traced_step();
    }
}
