/* Copies this process's memory through /proc, where a page that has been unmapped is an error and not a fault. */
#pragma once
#include "unwind/memory.h"

#define COPIER_BLOCK_SIZE ((uintptr_t)2048)
#define COPIER_BLOCKS 6

/* It keeps the blocks that it used last, so it is for one short walk. */
struct copier {
    struct memory memory;
    int file;
    bool has_failed;
    unsigned clock;
    struct copied_block {
        uintptr_t address;
        unsigned last_used; /* 0 if it is empty */
        uint8_t bytes[COPIER_BLOCK_SIZE];
    } blocks[COPIER_BLOCKS];
};

/* If /proc is out of reach, every copy fails. All of these may set errno. */
void copier_open(struct copier *copier);
void copier_close(struct copier *copier);
