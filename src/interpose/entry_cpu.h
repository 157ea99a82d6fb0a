/* The machine code of a redirected entry. Each CPU has a file. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The most that a stub and the moved instructions take, each. */
#define ENTRY_CODE_SIZE 64

/* One way to put a jump at a function's entry. */
struct entry_jump {
    uintptr_t function;
    size_t offset, size;       /* of the jump, from the entry */
    size_t changed_size;       /* its other bytes are there already */
    size_t moved_size;         /* from the entry */
    uintptr_t lowest, highest; /* of the targets that it can have */
};

/* Returns how many ways there are. The best comes first. */
#define ENTRY_MAX_JUMPS 24
size_t entry_plan_jumps(uintptr_t function, struct entry_jump jumps[ENTRY_MAX_JUMPS]);

/* Writes the changed bytes. */
void entry_write_jump(const struct entry_jump *jump, uintptr_t target, uint8_t *bytes);

/* What the jump leads to: it undoes what ran before the jump, and passes `original` on to `replacement`. */
void entry_write_stub(const struct entry_jump *jump, uint8_t *stub, const void *replacement, const void *original);

/* Copies the instructions, and ends them with a jump back. False if what they refer to is out of reach from there. */
bool entry_write_moved(const struct entry_jump *jump, uint8_t *moved);
