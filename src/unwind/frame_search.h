/* Finds the frame pointer of a blocked thread, which /proc does not give, from its code and its stack. */
#pragma once
#include "unwind/step.h"

/*
 * On success the frame's fp is known. `is_inferred` says that the stack allows another reading, though a less likely
 * one. The unwinder must be one that copies.
 */
bool find_frame_pointer(struct unwinder *unwinder, struct frame_state *frame, bool *is_inferred);
