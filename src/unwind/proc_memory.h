/* Copies this process's memory through /proc, where a page that has been unmapped is an error and not a fault. */
#pragma once
#include "unwind/memory.h"

#define PROC_MEMORY_BLOCK_SIZE ((uintptr_t)2048)
#define PROC_MEMORY_BLOCKS 6

/* It keeps the blocks that it used last, so it is for one short walk. */
struct proc_memory {
    struct memory memory;
    int file, pipe_input;
    bool has_failed;
    unsigned clock;
    struct copied_block {
        uintptr_t address;
        unsigned last_used; /* 0 if it is empty */
        uint8_t bytes[PROC_MEMORY_BLOCK_SIZE];
    } blocks[PROC_MEMORY_BLOCKS];
};

/* The file is opened by the first copy. All of these may set errno. */
void proc_memory_open(struct proc_memory *proc);
void proc_memory_close(struct proc_memory *proc);
