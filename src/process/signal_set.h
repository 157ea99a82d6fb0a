/* Sets of signals as the kernel has them, and its call for the mask, which no wrapper or sanitizer sees. */
#pragma once
#include <signal.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

typedef uint64_t signal_bits;
#define ALL_SIGNALS UINT64_MAX

/* None for 0. */
static inline signal_bits signal_bit(int number)
{
    return number ? UINT64_C(1) << (number - 1) : 0;
}

/* glibc's sets begin with the kernel's. */
#define BITS_OF(set) ((set)->__val[0])

/* Returns the former mask. */
static inline signal_bits change_kernel_mask(int how, signal_bits bits)
{
    signal_bits former = 0;
    syscall(SYS_rt_sigprocmask, how, &bits, &former, sizeof bits);
    return former;
}

/* Through libc, so it is the handler that the program would see. */
static inline sighandler_t signal_handler_of(int number)
{
    struct sigaction action;
    return sigaction(number, NULL, &action) == 0 ? action.sa_handler : SIG_ERR;
}
