#include "unwind/copier.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

static const struct copied_block *fetch_block(struct copier *copier, uintptr_t address)
{
    struct copied_block *oldest = copier->blocks;
    for (struct copied_block *block = copier->blocks; block < copier->blocks + COPIER_BLOCKS; block++) {
        if (block->last_used != 0 && block->address == address) {
            block->last_used = ++copier->clock;
            return block;
        }
        if (block->last_used < oldest->last_used)
            oldest = block;
    }
    bool is_read = pread(copier->file, oldest->bytes, COPIER_BLOCK_SIZE, (off_t)address) == COPIER_BLOCK_SIZE;
    oldest->address = address;
    oldest->last_used = is_read ? ++copier->clock : 0;
    copier->has_failed |= !is_read;
    return is_read ? oldest : NULL;
}

static bool copy(struct memory *memory, uintptr_t address, void *to, size_t size)
{
    for (size_t done = 0; done < size;) {
        size_t offset = (address + done) % COPIER_BLOCK_SIZE;
        size_t part = size - done < COPIER_BLOCK_SIZE - offset ? size - done : COPIER_BLOCK_SIZE - offset;
        const struct copied_block *block = fetch_block((struct copier *)memory, address + done - offset);
        if (!block)
            return false;
        memcpy((uint8_t *)to + done, block->bytes + offset, part);
        done += part;
    }
    return true;
}

static bool refresh(struct memory *memory)
{
    struct copier *copier = (struct copier *)memory;
    for (size_t i = 0; i < COPIER_BLOCKS; i++)
        copier->blocks[i].last_used = 0;
    return !copier->has_failed;
}

/* process_vm_readv would need no descriptor, but seccomp filters often kill on it. /proc/self dies with main. */
void copier_open(struct copier *copier)
{
    copier->memory = (struct memory){copy, refresh};
    copier->file = open("/proc/thread-self/mem", O_RDONLY | O_CLOEXEC);
    copier->has_failed = false;
    copier->clock = 0;
    refresh(&copier->memory);
}

void copier_close(struct copier *copier)
{
    if (copier->file >= 0)
        close(copier->file);
}
