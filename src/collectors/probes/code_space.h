/* Permanent room for our own code, at addresses that a jump can reach. One thread at a time. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/*
 * Both find free, writable bytes within one page, or return NULL. The bytes stay free until they are taken.
 * The first gives a start between the two addresses, inclusive; the second one within `reach` of the address.
 */
uint8_t *code_space_between(uintptr_t lowest, uintptr_t highest, size_t size, bool may_map);
uint8_t *code_space_near(uintptr_t address, uintptr_t reach, size_t size);

void code_space_take(uint8_t *start, size_t size);

/* Makes all of it read-only again. It can be run throughout. False if it was so already. */
bool code_space_seal(void);
