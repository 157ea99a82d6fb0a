#include "unwind/proc_memory.h"

#include <fcntl.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define NOT_OPENED (-2)

/*
 * process_vm_readv would need no descriptor, but seccomp filters often kill on it. /proc/self dies with main. After a
 * change of user or a chroot the file is out of reach, and the kernel copies for us through a pipe.
 */
static bool read_block(struct proc_memory *proc, uintptr_t address, uint8_t *to)
{
    if (proc->file == NOT_OPENED) {
        int ends[2];
        proc->file = open("/proc/thread-self/mem", O_RDONLY | O_CLOEXEC);
        if (proc->file < 0 && pipe2(ends, O_CLOEXEC | O_NONBLOCK) == 0) {
            proc->file = ends[0];
            proc->pipe_input = ends[1];
        }
    }
    if (proc->pipe_input < 0)
        return pread(proc->file, to, PROC_MEMORY_BLOCK_SIZE, (off_t)address) == PROC_MEMORY_BLOCK_SIZE;
    /* A raw call, since a sanitizer would check the bytes. */
    return syscall(SYS_write, proc->pipe_input, address, PROC_MEMORY_BLOCK_SIZE) > 0 &&
           read(proc->file, to, PROC_MEMORY_BLOCK_SIZE) == PROC_MEMORY_BLOCK_SIZE;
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
    bool is_read = read_block(proc, address, oldest->bytes);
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
    proc->memory = (struct memory){.copy = copy, .refresh = refresh};
    proc->file = proc->pipe_input = NOT_OPENED;
    proc->has_failed = false;
    proc->clock = 0;
    refresh(&proc->memory);
}

void proc_memory_close(struct proc_memory *proc)
{
    if (proc->file >= 0)
        close(proc->file);
    if (proc->pipe_input >= 0)
        close(proc->pipe_input);
}
