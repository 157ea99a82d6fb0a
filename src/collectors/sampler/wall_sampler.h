/*
 * A thread of ours that samples blocked threads from outside, through /proc, and so never wakes one. It also finds
 * new threads where libc can't be patched to announce them. The session calls these one at a time.
 */
#pragma once
#include "prof.h"

/* One thread serves every recording that has asked for it. */
prof_status wall_sampler_acquire(void);
void wall_sampler_release(void);

/* After a resume. It costs nothing unless the wall sampler had gone to rest. */
void wall_sampler_wake(void);
