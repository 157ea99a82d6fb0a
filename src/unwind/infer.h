/* Carries a walk on through code whose unwind data is missing or wrong, and finds where a fibre begins. Signal-safe. */
#pragma once
#include "unwind/walk.h"

/*
 * For a walk that is lost. It gains frames only if they make a whole stack, in which every return address follows a
 * call that can have led to the frame below.
 */
enum walk_state walk_infer(struct walk *walk);
