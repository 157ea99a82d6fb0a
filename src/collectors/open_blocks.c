#include "collectors/open_blocks.h"

struct thread_part open_blocks_part = {.size = sizeof(struct open_blocks)};
HOT_TLS struct open_blocks *own_open_blocks;

struct open_blocks *open_blocks_claim(void)
{
    struct thread *own = thread_own();
    struct open_blocks *open = own ? thread_part_of(own, &open_blocks_part) : NULL;
    for (size_t index = 0; open && index < OPEN_BLOCKS; index++)
        atomic_store_explicit(&open->starts[index], 0, memory_order_relaxed);
    return own_open_blocks = open;
}
