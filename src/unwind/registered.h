/* The unwind data that JIT compilers have registered for their code. Signal-safe. */
#pragma once
#include <stdint.h>

/* Code that is registered beyond this many sections at once is walked as if it had no unwind data. */
#define REGISTERED_SECTIONS_MAX 4096

/* Each takes what __register_frame does: the start of an .eh_frame section. */
void registered_add(const void *section);
void registered_remove(const void *section);

/* The next section that may describe `address`, or 0. Start with an index of 0. */
uintptr_t registered_next(uintptr_t address, uint32_t *index);
