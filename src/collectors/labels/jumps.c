/* The fortified header would turn each form into __longjmp_chk. */
#undef _FORTIFY_SOURCE
#include "collectors/labels/jumps.h"

#include <setjmp.h>

#include "base/array.h"
#include "interpose/interpose.h"
#include "runtime/code.h"

/* glibc saves the stack pointer scrambled with a secret of the process's. */
#if defined(__x86_64__)
#define SAVED_STACK_POINTER(buffer) ((uintptr_t)(buffer)->__jmpbuf[6] >> 17 | (uintptr_t)(buffer)->__jmpbuf[6] << 47)
#define READ_STACK_POINTER "mov %%rsp, %0"
#elif defined(__aarch64__)
#define SAVED_STACK_POINTER(buffer) ((uintptr_t)(buffer)->__jmpbuf[13])
#define READ_STACK_POINTER "mov %0, sp"
#endif

static jump_listener *listener;

/* Compares a saved stack pointer with the true one, some frames further down. The secret is never stored. */
__attribute__((noinline)) static uintptr_t find_secret(int depth)
{
    volatile uintptr_t found = 0;
    jmp_buf buffer;
    if (depth > 0) {
        found = find_secret(depth - 1);
    } else if (_setjmp(buffer) == 0) {
        uintptr_t stack_pointer;
        __asm__ volatile(READ_STACK_POINTER : "=r"(stack_pointer));
        found = SAVED_STACK_POINTER(buffer) ^ stack_pointer;
    }
    return found;
}

#define DEFINE_WRAPPER(function)                                             \
    static void (*real_##function)(jmp_buf, int);                            \
    TRANSPARENT_FRAME static void wrap_##function(jmp_buf buffer, int value) \
    {                                                                        \
        listener(SAVED_STACK_POINTER(buffer) ^ find_secret(0));              \
        real_##function(buffer, value);                                      \
    }

DEFINE_WRAPPER(longjmp)
DEFINE_WRAPPER(_longjmp)
DEFINE_WRAPPER(siglongjmp)
DEFINE_WRAPPER(__longjmp_chk)

void jumps_listen(jump_listener *new_listener)
{
    static const struct interposer interposers[] = {OPTIONAL_INTERPOSER(longjmp), OPTIONAL_INTERPOSER(_longjmp),
                                                    OPTIONAL_INTERPOSER(siglongjmp),
                                                    OPTIONAL_INTERPOSER(__longjmp_chk)};
    listener = new_listener;
    uintptr_t secret = find_secret(0);
    /* Had the layout changed, the answer would vary with the depth. */
    if (find_secret(1) == secret && find_secret(2) == secret)
        interpose(interposers, ARRAY_LENGTH(interposers));
}
