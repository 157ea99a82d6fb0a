#include "interpose/entry.h"

#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "interpose/entry_cpu.h"
#include "interpose/module_edit.h"
#include "runtime/pages.h"
#include "runtime/race_checker.h"
#include "runtime/trampolines.h"

#define PLACES_TRIED 16

/* What the kernel leaves free for the first stack, at the least. */
#define STACK_GAP ((uintptr_t)128 << 20)
#define LARGEST_STACK_GAP ((uintptr_t)64 << 30)

/* It lies after the code, in the same pages. */
struct redirection {
    struct trampoline trampoline;
    uintptr_t *word; /* that holds the jump */
    uintptr_t before, after;
};

#define ROOM (3 * (size_t)ENTRY_CODE_SIZE + sizeof(struct redirection))

bool is_in_way_of_stack(uintptr_t address)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_STACK, &limit);
    uintptr_t gap = STACK_GAP + (limit.rlim_cur < LARGEST_STACK_GAP ? limit.rlim_cur : LARGEST_STACK_GAP);
    return getauxval(AT_EXECFN) - address < gap;
}

static struct redirection *fill(const struct entry_jump *jump, uintptr_t stub, void *replacement)
{
    uintptr_t moved = (stub / ENTRY_CODE_SIZE + 2) * ENTRY_CODE_SIZE, end = moved + ENTRY_CODE_SIZE;
    if (!entry_write_moved(jump, (uint8_t *)moved))
        return NULL;
    entry_write_stub(jump, (uint8_t *)stub, replacement, (void *)moved);
    __builtin___clear_cache((char *)stub, (char *)end);

    struct redirection *made = (struct redirection *)end;
    uintptr_t place = jump->function + jump->offset;
    made->trampoline =
        (struct trampoline){trampolines, jump->function, stub, moved, end, jump->offset, jump->moved_size};
    made->word = (uintptr_t *)(place - place % sizeof *made->word);
    made->before = made->after = *made->word;
    entry_write_jump(jump, stub, (uint8_t *)&made->after + place % sizeof *made->word);
    return made;
}

/* The kernel takes the address as a hint, and another that is in reach will do as well. */
static struct redirection *build_near(const struct entry_jump *jump, uintptr_t wanted, void *replacement)
{
    uintptr_t page_size = (uintptr_t)getpagesize(), offset = wanted % page_size;
    size_t size = offset + ROOM;
    char *pages = mmap((void *)(wanted - offset), size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED)
        return NULL;
    uintptr_t stub = (uintptr_t)pages + offset;
    struct redirection *made = stub >= jump->lowest && stub <= jump->highest ? fill(jump, stub, replacement) : NULL;
    if (made && mprotect(pages, size, PROT_READ | PROT_EXEC) == 0) {
        pages_adopt(pages, size);
        trampolines = &made->trampoline;
        return made;
    }
    munmap(pages, size);
    return NULL;
}

static const struct redirection *build(uintptr_t function, void *replacement)
{
    struct entry_jump jumps[ENTRY_MAX_JUMPS];
    for (size_t way = 0, ways = entry_plan_jumps(function, jumps); way < ways; way++) {
        struct entry_jump jump = jumps[way];
        if ((function + jump.offset) % sizeof(uintptr_t) + jump.changed_size > sizeof(uintptr_t))
            continue; /* it could not be written in one go */
        uintptr_t step = (jump.highest - jump.lowest) / PLACES_TRIED / ENTRY_CODE_SIZE * ENTRY_CODE_SIZE;
        for (unsigned place = 0; place < (step ? PLACES_TRIED : 1); place++) {
            /* From the middle down, since mappings are given out downwards. */
            uintptr_t wanted = jump.lowest + (PLACES_TRIED + PLACES_TRIED / 2 - 1 - place) % PLACES_TRIED * step;
            const struct redirection *made = is_in_way_of_stack(wanted) ? NULL : build_near(&jump, wanted, replacement);
            if (made)
                return made;
        }
    }
    return NULL;
}

/* A library that is loaded again at its old address gets its old trampolines. */
static const struct redirection *find(uintptr_t function)
{
    for (const struct trampoline *each = trampolines; each; each = each->older) {
        const struct redirection *known = (const struct redirection *)each;
        if (each->function == function && (*known->word == known->before || *known->word == known->after))
            return known;
    }
    return NULL;
}

static bool redirect(const struct dl_phdr_info *module, uintptr_t function, void *replacement, void **original)
{
    const struct redirection *made = find(function);
    if (!made && !(made = build(function, replacement)))
        return false;
    if (original)
        __atomic_store_n(original, (void *)made->trampoline.moved, __ATOMIC_SEQ_CST);
    if (*made->word == made->after)
        return true;
    struct module_edit edit = {.info = module};
    module_edit_swap(&edit, made->word, made->before, made->after);
    module_edit_finish(&edit);
    __builtin___clear_cache((char *)made->word, (char *)(made->word + 1));
    return *made->word == made->after;
}

bool entry_redirect(const struct dl_phdr_info *module, void *function, void *replacement, void **original)
{
    race_checker_look_away();
    bool is_redirected = redirect(module, (uintptr_t)function, replacement, original);
    race_checker_look_back();
    return is_redirected;
}
