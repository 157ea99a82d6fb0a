#include "interpose/module_edit.h"

#include <errno.h>
#include <linux/futex.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/single_threaded.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/array.h"
#include "base/dynamic_tables.h"

/* The segments that a batch keeps open. Only its own thread may look. */
static __thread bool is_batching;
static struct module_edit held[16];
static size_t held_count;

/* Code is never left writable. */
static bool hold_open(const struct module_edit *edit)
{
    if (!is_batching || edit->protection & PROT_EXEC || held_count == ARRAY_LENGTH(held))
        return false;
    held[held_count++] = *edit;
    return true;
}

/* The program may have changed what the loader set, so ask the kernel: it adds zero to the word, atomically. */
static bool is_writable(uintptr_t *word)
{
    uint32_t nobody = 0;
    return syscall(SYS_futex, &nobody, FUTEX_WAKE_OP_PRIVATE, 0, 0L, word,
                   FUTEX_OP(FUTEX_OP_ADD, 0, FUTEX_OP_CMP_EQ, 0)) >= 0;
}

static bool is_opened(const struct module_edit *edit, const uintptr_t *word)
{
    return (uintptr_t)word >= edit->start && (uintptr_t)word < edit->end;
}

/* On aarch64 the symbol table shares a segment with the code, whose branch targets the loader may have guarded. */
static int protection_of_code(const struct dl_phdr_info *info)
{
#ifdef PROT_BTI
    const Elf64_Phdr *note = find_segment(info, PT_GNU_PROPERTY, NULL);
    const uint32_t *words = note ? (const uint32_t *)(info->dlpi_addr + note->p_vaddr) : NULL;
    /* After the note's heading, each property is a type, a size, and data padded to eight bytes. */
    for (size_t at = 4; words && (at + 3) * sizeof *words <= note->p_memsz; at += 2 + (words[at + 1] + 7UL) / 8 * 2)
        if (words[at] == GNU_PROPERTY_AARCH64_FEATURE_1_AND && (words[at + 2] & GNU_PROPERTY_AARCH64_FEATURE_1_BTI))
            return getauxval(AT_HWCAP2) & HWCAP2_BTI ? PROT_EXEC | PROT_BTI : PROT_EXEC;
#endif
    (void)info;
    return PROT_EXEC;
}

/* Opens the whole segment, since its other words are likely to follow. Data that the program has locked stays so. */
static int open_segment(struct module_edit *edit, const uintptr_t *word)
{
    module_edit_finish(edit);
    const Elf64_Phdr *relro = find_segment(edit->info, PT_GNU_RELRO, word);
    const Elf64_Phdr *segment = relro ? relro : find_segment(edit->info, PT_LOAD, word);
    if (!segment || (!relro && segment->p_flags & PF_W))
        return 0;
    uintptr_t page_mask = (uintptr_t)getpagesize() - 1;
    uintptr_t address = edit->info->dlpi_addr + segment->p_vaddr;
    uintptr_t start = address & ~page_mask;
    uintptr_t end = (address + segment->p_memsz + (relro ? 0 : page_mask)) & ~page_mask;
    int protection = PROT_READ | (segment->p_flags & PF_X ? protection_of_code(edit->info) : 0);
    if (mprotect((void *)start, end - start, protection | PROT_WRITE) != 0)
        return errno;
    edit->start = start;
    edit->end = end;
    edit->protection = protection;
    return 0;
}

int module_edit_open(struct module_edit *edit, uintptr_t *word)
{
    for (size_t index = 0; is_batching && index < held_count; index++)
        if (is_opened(&held[index], word))
            return 0;
    if (is_opened(edit, word) || is_writable(word))
        return 0;
    int error = open_segment(edit, word);
    return error || is_opened(edit, word) ? error : EROFS;
}

int module_edit_swap(struct module_edit *edit, uintptr_t *word, uintptr_t expected, uintptr_t desired)
{
    int error = module_edit_open(edit, word);
    if (error)
        return error == EROFS ? 0 : error;
    __atomic_compare_exchange_n(word, &expected, desired, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
    return 0;
}

void module_edit_finish(struct module_edit *edit)
{
    if (edit->end > edit->start && !hold_open(edit))
        mprotect((void *)edit->start, edit->end - edit->start, edit->protection);
    edit->start = edit->end = 0;
}

void module_edit_begin_batch(void)
{
    is_batching = __libc_single_threaded;
}

void module_edit_end_batch(void)
{
    if (!is_batching)
        return;
    is_batching = false;
    while (held_count > 0)
        module_edit_finish(&held[--held_count]);
}
