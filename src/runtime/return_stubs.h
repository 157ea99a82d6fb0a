/*
 * How a probe catches a return: the call's return address is replaced by that of a stub, which has unwind data that
 * leads to the real one. A stub stands for one return address for good. So it holds no state of any call, and a stack
 * that has it stays valid whether it is unwound, copied, abandoned or returned from twice. Signal-safe.
 */
#pragma once
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#define RETURN_STUB_COUNT 16384

#if defined(__x86_64__)
#define RETURN_STUB_SIZE 16
#define RETURN_STUB_ENTRY 5   /* where a call returns to */
#define RETURN_STUB_PUSHED 11 /* from here on, the real return address is on the stack again */
#else
#define RETURN_STUB_SIZE 8
#define RETURN_STUB_ENTRY 4
#define RETURN_STUB_PUSHED RETURN_STUB_SIZE
#endif

extern const char return_stubs[] __attribute__((visibility("hidden")));
struct return_stub_target {
    _Atomic uintptr_t address;
    _Atomic uintptr_t second_frame; /* see return_stubs.c */
};

extern struct return_stub_target return_stub_targets[RETURN_STUB_COUNT] __attribute__((visibility("hidden")));

static inline bool is_in_return_stub(uintptr_t address)
{
    return address - (uintptr_t)return_stubs < (uintptr_t)RETURN_STUB_COUNT * RETURN_STUB_SIZE;
}

static inline uintptr_t return_stub_offset(uintptr_t address)
{
    return (address - (uintptr_t)return_stubs) % RETURN_STUB_SIZE;
}

/* The return address that `address` stands for, if it is in a stub; otherwise itself. */
static inline uintptr_t real_return_address(uintptr_t address)
{
    if (!is_in_return_stub(address))
        return address;
    return atomic_load_explicit(&return_stub_targets[(address - (uintptr_t)return_stubs) / RETURN_STUB_SIZE].address,
                                memory_order_relaxed);
}

/* What to put in the place of a return address. 0 if the stubs have run out. */
uintptr_t return_stub_for(uintptr_t return_address);

/*
 * Where every stub leads. The probes define it, in assembly. On x86-64 it is entered as if the real return address had
 * called it, and on aarch64 with the stub's end in x30.
 */
void return_stub_handler(void);
