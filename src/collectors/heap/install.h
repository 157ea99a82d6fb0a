#pragma once
#include "prof.h"

/* Hooks whichever allocator the program uses, and checks that it can be counted at this interval. */
prof_status heap_hooks_install(uint64_t interval);
