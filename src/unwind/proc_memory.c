#include "unwind/proc_memory.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#define NOT_OPENED (-2)

/* process_vm_readv would need no descriptor, but seccomp filters often kill on it. /proc/self dies with main. */
static int file_of(struct proc_memory *proc)
{
    if (proc->file == NOT_OPENED)
        proc->file = open("/proc/thread-self/mem", O_RDONLY | O_CLOEXEC);
    return proc->file;
}

static const struct copied_block *fetch_block(struct proc_memory *proc, uintptr_t address)
{
    struct copied_block *oldest = proc->blocks;
    for (struct copied_block *block = proc->blocks; block < proc->blocks + PROC_MEMORY_BLOCKS; block++) {
        if (block->last_used != 0 && block->address == address) {
            block->last_used = ++proc->clock;
            return block;
        }
        if (block->last_used < oldest->last_used)
            oldest = block;
    }
    bool is_read =
        pread(file_of(proc), oldest->bytes, PROC_MEMORY_BLOCK_SIZE, (off_t)address) == PROC_MEMORY_BLOCK_SIZE;
    oldest->address = address;
    oldest->last_used = is_read ? ++proc->clock : 0;
    proc->has_failed |= !is_read;
    return is_read ? oldest : NULL;
}

static bool copy(struct memory *memory, uintptr_t address, void *to, size_t size)
{
    for (size_t done = 0; done < size;) {
        size_t offset = (address + done) % PROC_MEMORY_BLOCK_SIZE;
        size_t part = size - done < PROC_MEMORY_BLOCK_SIZE - offset ? size - done : PROC_MEMORY_BLOCK_SIZE - offset;
        const struct copied_block *block = fetch_block((struct proc_memory *)memory, address + done - offset);
        if (!block)
            return false;
        memcpy((uint8_t *)to + done, block->bytes + offset, part);
        done += part;
    }
    return true;
}

static bool refresh(struct memory *memory)
{
    struct proc_memory *proc = (struct proc_memory *)memory;
    for (size_t i = 0; i < PROC_MEMORY_BLOCKS; i++)
        proc->blocks[i].last_used = 0;
    return !proc->has_failed;
}

void proc_memory_open(struct proc_memory *proc)
{
    proc->memory = (struct memory){copy, refresh};
    proc->file = NOT_OPENED;
    proc->has_failed = false;
    proc->clock = 0;
    refresh(&proc->memory);
}

void proc_memory_close(struct proc_memory *proc)
{
    if (proc->file >= 0)
        close(proc->file);
}
