/*
 * The floating-point environment belongs to the program. It may trap on exceptions, round another way, or test the
 * flags later, so our arithmetic on its threads runs between these two calls. Signal handlers get a clean one anyway.
 */
#pragma once
#include <stdint.h>

struct float_state {
    uint64_t control, status;
};

/* Keeps the compiler from moving the arithmetic on a variable across this point. */
#define FLOAT_BARRIER(variable) __asm__ volatile("" : "+m"(variable))

#if defined(__x86_64__)

/* `control` is the x87's control word, which printf's rounding follows. `status` is MXCSR, which has both for SSE. */
#define FLOAT_DEFAULTS ((struct float_state){.control = 0x37f, .status = 0x1f80})

static inline struct float_state float_state_read(void)
{
    uint16_t control;
    uint32_t status;
    __asm__ volatile("fnstcw %0\n\tstmxcsr %1" : "=m"(control), "=m"(status) : : "memory");
    return (struct float_state){control, status};
}

static inline void float_state_restore(struct float_state state)
{
    uint16_t control = (uint16_t)state.control;
    uint32_t status = (uint32_t)state.status;
    __asm__ volatile("fldcw %0\n\tldmxcsr %1" : : "m"(control), "m"(status) : "memory");
}

#else

#define FLOAT_DEFAULTS ((struct float_state){0})

static inline struct float_state float_state_read(void)
{
    struct float_state state;
    __asm__ volatile("mrs %0, fpcr\n\tmrs %1, fpsr" : "=r"(state.control), "=r"(state.status) : : "memory");
    return state;
}

static inline void float_state_restore(struct float_state state)
{
    __asm__ volatile("msr fpcr, %0\n\tmsr fpsr, %1" : : "r"(state.control), "r"(state.status) : "memory");
}

#endif

/* Turns traps off and rounds to nearest. Returns the state to restore. */
static inline struct float_state float_state_reset(void)
{
    struct float_state saved = float_state_read();
    float_state_restore(FLOAT_DEFAULTS);
    return saved;
}
