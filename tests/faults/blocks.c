/* Finds leaks as a conservative collector would, so that what the library caches on purpose is not taken for one. */
#include "tests/faults/blocks.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/faults/inject.h"

#define SLOT_BITS 15
#define SLOTS ((size_t)1 << SLOT_BITS)
#define REMOVED ((uintptr_t)1)
#define RESIDENCY_PAGES 4096

struct block {
    _Atomic uintptr_t start;
    size_t size;
    void *caller;
    enum block_kind kind;
    bool is_reached;
};

/* One object, so that the search can leave it out. */
static struct {
    struct block table[SLOTS];
    struct block *sorted[SLOTS], *pending[SLOTS];
    size_t count, pending_count;
} all;

static struct block *slot_at(const void *start, size_t probe)
{
    return &all.table[(((uintptr_t)start * UINT64_C(0x9e3779b97f4a7c15) >> (64 - SLOT_BITS)) + probe) % SLOTS];
}

void blocks_add(void *start, size_t size, enum block_kind kind, void *caller)
{
    for (size_t probe = 0; probe < SLOTS; probe++) {
        struct block *block = slot_at(start, probe);
        uintptr_t found = block->start;
        if (found <= REMOVED && atomic_compare_exchange_strong(&block->start, &found, (uintptr_t)start)) {
            block->size = size;
            block->kind = kind;
            block->caller = caller;
            return;
        }
    }
    abort();
}

void blocks_remove(void *start)
{
    for (size_t probe = 0; start && probe < SLOTS && slot_at(start, probe)->start; probe++)
        if (atomic_compare_exchange_strong(&slot_at(start, probe)->start, &(uintptr_t){(uintptr_t)start}, REMOVED))
            return;
}

static struct block *block_holding(uintptr_t address)
{
    for (size_t low = 0, high = address >> 16 ? all.count : 0; low < high;) {
        size_t middle = (low + high) / 2;
        struct block *block = all.sorted[middle];
        if (address < block->start)
            high = middle;
        else if (address - block->start < block->size || address == block->start)
            return block;
        else
            low = middle + 1;
    }
    return NULL;
}

static void reach(struct block *block)
{
    if (block && !block->is_reached) {
        block->is_reached = true;
        all.pending[all.pending_count++] = block;
    }
}

static void scan_words(uintptr_t start, uintptr_t end)
{
    for (uintptr_t at = start; at + sizeof at <= end; at += sizeof at)
        if (at - (uintptr_t)&all >= sizeof all)
            reach(block_holding(*(const uintptr_t *)at));
}

/* Pages that were never touched hold no pointer, and may be guard pages. */
static void scan_pages(uintptr_t start, uintptr_t end, bool skips_blocks)
{
    const uintptr_t page = (uintptr_t)getpagesize();
    unsigned char resident[RESIDENCY_PAGES];
    for (uintptr_t at = start, index = RESIDENCY_PAGES; at < end; at += page, index++) {
        if (index == RESIDENCY_PAGES) {
            index = 0;
            if (mincore((void *)at, end - at < page * RESIDENCY_PAGES ? end - at : page * RESIDENCY_PAGES, resident))
                return;
        }
        bool is_ours = at >= (uintptr_t)&all && at + page <= (uintptr_t)(&all + 1);
        if ((resident[index] & 1) && !is_ours && !(skips_blocks && block_holding(at)))
            scan_words(at, at + page);
    }
}

/* inject.c keeps all of malloc's blocks in [heap]. */
static void scan_roots(FILE *maps)
{
    for (char line[512]; fgets(line, sizeof line, maps);) {
        char *rest;
        uintptr_t start = strtoul(line, &rest, 16), end = strtoul(rest + 1, &rest, 16);
        if (strncmp(rest, " rw-p", 5) == 0 && !strstr(line, "[heap]") && !strstr(line, "[stack]"))
            scan_pages(start, end, true);
    }
}

static int by_start(const void *left, const void *right)
{
    uintptr_t one = (*(struct block *const *)left)->start, other = (*(struct block *const *)right)->start;
    return (one > other) - (one < other);
}

struct leaks faults_find_leaks(void)
{
    all.count = 0;
    for (struct block *block = all.table; block < all.table + SLOTS; block++) {
        if (block->start > REMOVED) {
            block->is_reached = false;
            all.sorted[all.count++] = block;
        }
    }
    qsort(all.sorted, all.count, sizeof(struct block *), by_start);
    for (size_t index = 0; index < all.count; index++)
        if (!all.sorted[index]->caller)
            reach(all.sorted[index]);
    FILE *maps = fopen("/proc/self/maps", "re");
    if (!maps)
        abort();
    scan_roots(maps);
    fclose(maps);
    while (all.pending_count > 0) {
        const struct block *block = all.pending[--all.pending_count];
        if (block->kind == BLOCK_HEAP)
            scan_words(block->start, block->start + block->size);
        else if (block->kind == BLOCK_PAGES)
            scan_pages(block->start, block->start + block->size, false);
    }
    struct leaks leaks = {0};
    for (size_t index = all.count; index-- > 0;)
        if (!all.sorted[index]->is_reached)
            leaks = (struct leaks){leaks.count + 1, all.sorted[index]->size, all.sorted[index]->caller};
    return leaks;
}
