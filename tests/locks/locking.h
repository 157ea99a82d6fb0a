/* What the lock tests share. */
#pragma once
#include "tests/support/support.h"
#include "tests/support/work.h"

#ifdef __cplusplus
extern "C" {
#endif

void add_kind_tests(TCase *tests);
void add_holder_tests(TCase *tests);

/* A thread calls `take`, and calls `give` once the caller has been asleep for HOLD_MS. This returns in between. */
#define HOLD_MS 20
void hold_until_waited_for(void (*take)(void), void (*give)(void));
void join_holder(void);

void take_std_mutex(void);
void give_std_mutex(void);
void take_std_shared_mutex(void);
void give_std_shared_mutex(void);
int wants_std_mutex(void);
int wants_std_shared_mutex(void);

#ifdef __cplusplus
}
#endif
