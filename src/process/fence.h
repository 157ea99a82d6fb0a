/*
 * A memory fence on every thread of the process. It lets a hot path raise a busy flag with a plain store: after the
 * fence, either the caller sees the flag, or the hot path sees what the caller stored before.
 */
#pragma once
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Makes the fence cheap, if that can be done at once. */
void fence_prepare(void);

void fence_all_threads(void);

/* After the fence, waits until a thread lowers its flag or ends. False if it has done neither by the deadline. */
bool fence_await(const atomic_uint *busy, const _Atomic pid_t *tid, uint64_t deadline_ns);
