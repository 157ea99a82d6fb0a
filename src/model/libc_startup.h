/* The frames of libc above main and above a thread's own function. They are the same in every stack, and say nothing.
 */
#pragma once
#include "model/profile.h"

/*
 * A read-only view in which whatever those frames call starts a stack, so each is left with only its own cost. Nodes
 * keep their indices. It borrows from `profile`.
 */
prof_status libc_startup_fold(const prof_profile *profile, prof_profile *view);
void libc_startup_free(prof_profile *view);
