/* Checked reads of a stack. A wrong address makes a read fail, never fault. Signal-safe; keeps errno. */
#pragma once
#include "runtime/thread.h"
#include "unwind/memory.h"

struct stack {
    struct memory *memory; /* for another thread's stack; NULL for the caller's own */
    /* The addresses at which a word is known to be readable in place. */
    uintptr_t start;
    uintptr_t size;
    bool is_partial; /* the stack may go on where reads begin to fail */
};

struct known_stack {
    _Atomic uintptr_t low; /* readable from here to `high`, which is 0 until the first whole walk */
    _Atomic uintptr_t high;
    _Atomic uintptr_t hole; /* an unreadable page below: what lies under it is some other stack */
};
extern HOT_TLS struct known_stack known_stack;

static inline struct stack stack_between(uintptr_t low, uintptr_t high)
{
    return (struct stack){.start = low, .size = high > low ? high - low - (sizeof(uintptr_t) - 1) : 0};
}

/* The caller's own. What earlier walks learnt of it needs no further check. */
static inline struct stack stack_of_this_thread(void)
{
    uintptr_t high = known_stack.high;
    return stack_between(known_stack.low, high);
}

/* Says that frames ran unbroken from `sp` towards the thread's first function, so later walks may be spared checks. */
void stack_learn(uintptr_t sp);

/* The slow part of stack_read. */
bool stack_check_and_read(struct stack *stack, uintptr_t address, uintptr_t *word);

/* Any memory of this process, at the price of a system call for each page. It is for one walk. */
struct probed_memory {
    struct memory memory;
    uintptr_t page; /* the last that was found readable, or 0 */
};

/* Start from {0}. */
struct memory *probed_memory(struct probed_memory *probed);

static inline bool stack_covers(const struct stack *stack, uintptr_t address)
{
    return address - stack->start < stack->size;
}

UNSANITIZED static inline uintptr_t stack_load(uintptr_t covered_address)
{
    return *(const any_word *)covered_address; /* NOLINT(clang-analyzer-core.NullDereference): no stack covers 0 */
}

static inline bool stack_read(struct stack *stack, uintptr_t address, uintptr_t *word)
{
    if (!stack_covers(stack, address))
        return stack_check_and_read(stack, address, word);
    *word = stack_load(address);
    return true;
}
