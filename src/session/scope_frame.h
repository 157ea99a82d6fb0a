/*
 * Test frameworks leave a failed test by longjmp, which skips the end of its scope. The next start on that thread finds
 * that the scope's function is no longer on the stack, and ends it.
 */
#pragma once
#include <stdint.h>

/* Before every start, from under OVERHEAD_CODE. */
void scope_frame_end_abandoned(void);

/* After a scope has started, and at its end. */
void scope_frame_remember(uint64_t token);
void scope_frame_forget(uint64_t token);
