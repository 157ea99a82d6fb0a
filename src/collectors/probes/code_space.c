#include "collectors/probes/code_space.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/array.h"
#include "interpose/entry.h"
#include "runtime/pages.h"

#define PAGE ((uintptr_t)4096) /* a larger page of the kernel's is several of these */
#define LOWEST_ADDRESS ((uintptr_t)1 << 20)
#define PLACES_TRIED 32
#define OPEN (PROT_READ | PROT_WRITE | PROT_EXEC)

#ifdef __x86_64__
#define HIGHEST_ADDRESS ((uintptr_t)1 << 47)
#define HEAP_GAP ((uintptr_t)256 << 20) /* left for brk */
#define ALIGNMENT 1
#else
#define HIGHEST_ADDRESS ((uintptr_t)1 << 48)
#define HEAP_GAP ((uintptr_t)64 << 20)
#define ALIGNMENT 4
#endif

/* Each may be a mapping of its own, and the kernel allows a process 65,530 by default. */
#define MOST_PAGES 16384

/* The list of the profiler's own pages is short, and those that come later need it more. */
#define PAGES_LISTED 256

struct page {
    uintptr_t start;
    bool is_open;
    uint64_t *is_taken; /* a bit for each byte */
};

/* In order of address. */
static struct page *pages;
static size_t page_count, page_capacity;

static size_t first_page_from(uintptr_t address)
{
    size_t low = 0;
    for (size_t high = page_count; low < high;) {
        size_t middle = (low + high) / 2;
        if (pages[middle].start + PAGE <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool protect(const struct page *page, int protection)
{
    uintptr_t size = (uintptr_t)getpagesize();
    return mprotect((void *)(page->start - page->start % size), size, protection) == 0;
}

static uint8_t *find_in_page(struct page *page, uintptr_t lowest, uintptr_t highest, size_t size)
{
    size_t first = lowest > page->start ? lowest - page->start : 0;
    for (size_t end = first + size; end <= PAGE && page->start + end - size <= highest;) {
        size_t free_from = end;
        while (free_from > end - size && !(page->is_taken[(free_from - 1) / 64] >> (free_from - 1) % 64 & 1))
            free_from--;
        if (free_from == end - size) {
            page->is_open = page->is_open || protect(page, OPEN);
            return page->is_open ? (uint8_t *)(page->start + free_from) : NULL;
        }
        end = free_from + size;
    }
    return NULL;
}

static uint8_t *find_in_old_pages(uintptr_t lowest, uintptr_t highest, size_t size)
{
    uint8_t *found = NULL;
    for (size_t index = first_page_from(lowest); !found && index < page_count && pages[index].start <= highest; index++)
        found = find_in_page(&pages[index], lowest, highest, size);
    return found;
}

static bool add_page(uintptr_t start)
{
    uint64_t *is_taken = ARRAY_RESERVE(pages, page_capacity, page_count + 1) ? calloc(PAGE / 8, 1) : NULL;
    if (!is_taken)
        return false;
    size_t index = first_page_from(start);
    memmove(&pages[index + 1], &pages[index], (page_count++ - index) * sizeof *pages);
    pages[index] = (struct page){.start = start, .is_open = true, .is_taken = is_taken};
    return true;
}

/* The heap and the first stack must have room to grow. */
static bool map_at(uintptr_t address)
{
    uintptr_t size = (uintptr_t)getpagesize(), start = address - address % size;
    if (start < LOWEST_ADDRESS || start >= HIGHEST_ADDRESS || start + size - (uintptr_t)sbrk(0) < HEAP_GAP ||
        page_count >= MOST_PAGES || is_in_way_of_stack(start))
        return false;
    void *mapped = mmap((void *)start, size, OPEN, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapped == MAP_FAILED)
        return false;
    if (mapped != (void *)start || !add_page(start)) {
        munmap(mapped, size);
        return false;
    }
    for (uintptr_t more = PAGE; more < size && add_page(start + more);)
        more += PAGE;
    if (page_count <= PAGES_LISTED)
        pages_adopt(mapped, size);
    return true;
}

uint8_t *code_space_between(uintptr_t lowest, uintptr_t highest, size_t size, bool may_map)
{
    if (highest >= HIGHEST_ADDRESS || lowest > highest)
        return NULL;
    uint8_t *found = find_in_old_pages(lowest, highest, size);
    /* From the middle, where the ranges of neighbouring functions overlap this one. */
    uintptr_t step = (highest - lowest) / PLACES_TRIED + PAGE, places = (highest - lowest) / step + 1;
    for (uintptr_t tried = 0; may_map && !found && tried <= places; tried++) {
        uintptr_t at = tried < places ? lowest + (tried + places / 2) % places * step : highest;
        if (at % PAGE + size <= PAGE || at - at % PAGE > lowest)
            found = map_at(at) ? find_in_old_pages(lowest, highest, size) : NULL;
    }
    return found;
}

static uint8_t *map_for(uintptr_t address, size_t size)
{
    uintptr_t page_size = (uintptr_t)getpagesize(), start = address - address % page_size;
    return map_at(start) ? find_in_old_pages(start, start + page_size - 1, size) : NULL;
}

uint8_t *code_space_near(uintptr_t address, uintptr_t reach, size_t size)
{
    static uintptr_t last;
    uintptr_t page_size = (uintptr_t)getpagesize();
    uint8_t *found = NULL;
    /* After the last, or else in the page below it, which makes one mapping of them. */
    if (last && last - address + reach < 2 * reach && !(found = find_in_old_pages(last, last | (page_size - 1), size)))
        found = map_for(last - page_size, size);
    for (uintptr_t away = reach / PLACES_TRIED; !found && away < reach; away += reach / PLACES_TRIED)
        if (!(found = map_for(address - away, size)))
            found = map_for(address + away, size);
    if (!found)
        found = code_space_between(address > reach ? (address - reach) & -PAGE : 0, address + reach, size, false);
    last = found ? (uintptr_t)found : last;
    return found;
}

void code_space_take(uint8_t *start, size_t size)
{
    struct page *page = &pages[first_page_from((uintptr_t)start)];
    for (size_t at = (uintptr_t)start - page->start, end = at + size; at < end || at % ALIGNMENT; at++)
        page->is_taken[at / 64] |= UINT64_C(1) << at % 64;
    __builtin___clear_cache((char *)start, (char *)start + size);
}

bool code_space_seal(void)
{
    bool was_open = false;
    for (struct page *page = pages; page && page < pages + page_count; page++) {
        was_open |= page->is_open;
        page->is_open = page->is_open && !protect(page, PROT_READ | PROT_EXEC);
    }
    return was_open;
}
