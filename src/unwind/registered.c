#include "unwind/registered.h"

#include "runtime/segmented_array.h"
#include "unwind/step.h"

/* Storing the section claims an entry, and storing the size publishes it. */
struct registration {
    _Atomic uintptr_t section;
    _Atomic uintptr_t start;
    _Atomic uintptr_t size;
};
static struct segmented_array registrations = SEGMENTED_ARRAY_OF(struct registration);
static _Atomic uint32_t used;

static void measure_code(uintptr_t section, uintptr_t *start, uintptr_t *end)
{
    struct unwinder unwinder = {0};
    struct module_view memory = unwinder_view_generated(&unwinder);
    struct cursor entries = cursor_at(&memory, section);
    for (struct fde fde; fde_next((struct frame_section){&memory, NULL}, &entries, &section, &fde);) {
        *start = fde.start < *start ? fde.start : *start;
        *end = fde.end > *end ? fde.end : *end;
    }
}

void registered_add(const void *section)
{
    uintptr_t start = UINTPTR_MAX;
    uintptr_t end = 0;
    measure_code((uintptr_t)section, &start, &end);
    for (uint32_t i = 0; i < REGISTERED_SECTIONS_MAX && start < end; i++) {
        struct registration *entry = segmented_array_at(&registrations, i);
        if (!entry)
            return;
        if (entry->section != 0 ||
            !atomic_compare_exchange_strong(&entry->section, &(uintptr_t){0}, (uintptr_t)section))
            continue;
        entry->start = start;
        entry->size = end - start;
        for (uint32_t count = used; count <= i && !atomic_compare_exchange_weak(&used, &count, i + 1);)
            continue;
        return;
    }
}

void registered_remove(const void *section)
{
    for (uint32_t i = 0; i < used && section; i++) {
        struct registration *entry = segmented_array_peek(&registrations, i);
        if (entry->section == (uintptr_t)section) {
            entry->size = 0;
            entry->section = 0;
            return;
        }
    }
}

uintptr_t registered_next(uintptr_t address, uint32_t *index)
{
    for (uint32_t count = used; *index < count;) {
        const struct registration *entry = segmented_array_peek(&registrations, (*index)++);
        uintptr_t section = address - entry->start < entry->size ? entry->section : 0;
        if (section != 0)
            return section;
    }
    return 0;
}
