/*
 * A memory fence on every thread of the process. It lets a hot path raise a busy flag with a plain store: after the
 * fence, either the caller sees the flag, or the hot path sees what the caller stored before.
 */
#pragma once

/* Makes the fence cheap, if that can be done at once. */
void fence_prepare(void);

void fence_all_threads(void);
