#include "process/fence.h"

#include <linux/membarrier.h>
#include <sys/prctl.h>
#include <sys/single_threaded.h>

#include "runtime/clock.h"

/* Far longer than any processor keeps a store to itself. */
#define NAP_NS (500 * NS_PER_US)

/* A seccomp filter might kill for the asking. */
static bool membarrier(int command)
{
    return prctl(PR_GET_SECCOMP) == 0 && syscall(SYS_membarrier, command, 0, 0) == 0;
}

void fence_prepare(void)
{
    if (__libc_single_threaded) /* otherwise this blocks for many milliseconds */
        membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED);
}

void fence_all_threads(void)
{
    if (!membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED))
        nap_ns(NAP_NS);
}

bool fence_await(const atomic_uint *busy, const _Atomic pid_t *tid, uint64_t deadline_ns)
{
    while (*busy && *tid && clock_ns(thread_cpu_clock(*tid, CPU_CLOCK_EXACT)) != 0) {
        if (clock_ns(CLOCK_MONOTONIC) > deadline_ns)
            return false;
        nap_ns(50 * NS_PER_US);
    }
    return true;
}
