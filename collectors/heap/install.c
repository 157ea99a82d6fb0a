#include "collectors/heap/install.h"

#include <stdlib.h>

#include "base/error.h"
#include "collectors/heap/hooks.h"
#include "collectors/heap/sampling.h"

/* Only the allocator's own: libstdc++'s new calls malloc, and a program's may be a pool whose blocks are not the heap's. */
static prof_status install_side_doors(void)
{
    static struct patch own[SIDE_DOOR_HOOKS];
    static size_t count;
    static bool is_chosen;
    if (!is_chosen) {
        const void *allocator = patch_find("malloc").module;
        bool is_libc = allocator == patch_find("gnu_get_libc_version").module;
        for (size_t index = 0; !is_libc && index < SIDE_DOOR_HOOKS; index++)
            if (patch_find(side_door_hooks[index].name).module == allocator)
                own[count++] = side_door_hooks[index];
        is_chosen = true;
    }
    return count ? patch_install(own, count) : PROF_OK;
}

/* How many hooks one call to malloc passes through: each takes the block off the thread's countdown. */
static uint64_t hooks_passed(void)
{
    enum { SIZE = 24, PLENTY = 1 << 20 };
    void *(*volatile allocate)(size_t) = malloc;
    free(allocate(SIZE)); /* whatever the allocator does once is done now */
    countdown.era = sampling_era;
    countdown.bytes_left = PLENTY;
    atomic_signal_fence(memory_order_seq_cst);
    void *block = allocate(SIZE);
    uint64_t taken = PLENTY - countdown.bytes_left;
    countdown.era = 0;
    free(block);
    return taken / (SIZE + 1);
}

prof_status heap_hooks_install(uint64_t interval)
{
    prof_status status = patch_install(standard_hooks, STANDARD_HOOKS);
    if (status == PROF_OK)
        status = install_side_doors();
    if (status != PROF_OK)
        return status;
    uint64_t passed = hooks_passed();
    if (passed == 0)
        return fail(PROF_ERR_UNAVAILABLE, "Calls to malloc go to an allocator that can't be hooked, such as glibc's "
                                          "debugging one; run the program without it");
    if (passed > 1 && interval != SAMPLE_EVERYTHING)
        return fail(PROF_ERR_UNAVAILABLE, "This allocator's malloc calls another of its own functions, which sampling "
                                          "would count twice; set heap_interval=1");
    return PROF_OK;
}
