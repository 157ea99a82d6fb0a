/* What the label tests share. */
#pragma once
#include "prof.h"
#include "tests/support/work.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Calls traced_step once without a label, twice under route=a and three times under route=b. */
void traced_work(void);

/* Throws out of `call`, under outer=caught and inner=thrown, and then calls `after` under the outer one alone. */
void catch_under_labels(void (*call)(void (*thrower)(void)), void (*after)(void));

#ifdef __cplusplus
}
#endif
