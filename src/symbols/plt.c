#include "symbols/plt.h"

#include <string.h>

struct stubs {
    const uint8_t *code;
    uint64_t address;
    uint64_t size;
};

static bool starts_with(const struct stubs *stubs, uint64_t offset, const char *code, size_t size)
{
    return offset + size <= stubs->size && memcmp(stubs->code + offset, code, size) == 0;
}

static uint32_t word_at(const struct stubs *stubs, uint64_t offset)
{
    uint32_t word = 0;
    if (offset + sizeof word <= stubs->size)
        memcpy(&word, stubs->code + offset, sizeof word);
    return word;
}

/* [endbr64] [bnd] jmp *slot(%rip), in 16 bytes; or the jump and a two-byte nop, in 8. */
static uint64_t x86_64_slot(const struct stubs *stubs, uint64_t offset)
{
    uint64_t start = offset & ~(uint64_t)7;
    if (!starts_with(stubs, start, "\xff\x25", 2) || !starts_with(stubs, start + 6, "\x66\x90", 2))
        start = offset & ~(uint64_t)15;
    if (starts_with(stubs, start, "\xf3\x0f\x1e\xfa", 4))
        start += 4;
    if (starts_with(stubs, start, "\xf2", 1))
        start += 1;
    if (!starts_with(stubs, start, "\xff\x25", 2))
        return 0;
    return stubs->address + start + 6 + (uint64_t)(int64_t)(int32_t)word_at(stubs, start + 2);
}

/* [bti c] adrp x16, page; ldr x17, [x16, offset]; and up to four more instructions. */
static uint64_t aarch64_slot(const struct stubs *stubs, uint64_t offset)
{
    const uint32_t bti_c = 0xd503245f, adrp_mask = 0x9f00001f, adrp_x16 = 0x90000010;
    uint64_t start = offset & ~(uint64_t)3;
    if (word_at(stubs, start) == bti_c)
        start += 4;
    while (start && (word_at(stubs, start) & adrp_mask) != adrp_x16)
        start -= 4;
    uint32_t adrp = word_at(stubs, start), ldr = word_at(stubs, start + 4);
    if ((adrp & adrp_mask) != adrp_x16)
        return 0;
    uint64_t pages = (adrp >> 5 & 0x7ffff) << 2 | (adrp >> 29 & 3), sign = 1 << 20;
    return ((stubs->address + start) & ~(uint64_t)0xfff) + (((pages ^ sign) - sign) << 12) + (ldr >> 10 & 0xfff) * 8;
}

static uint64_t slot_of_stub(const struct elf_file *file, uint64_t address)
{
    GElf_Ehdr elf_header;
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        if (!gelf_getshdr(section, &header) || !(header.sh_flags & SHF_EXECINSTR) ||
            address - header.sh_addr >= header.sh_size)
            continue;
        const char *name = elf_file_section_name(file, &header);
        struct stubs stubs = {elf_file_bytes(file, header.sh_offset, header.sh_size), header.sh_addr, header.sh_size};
        if ((strncmp(name, ".plt", 4) != 0 && strcmp(name, ".iplt") != 0) || !stubs.code ||
            !gelf_getehdr(file->elf, &elf_header))
            return 0;
        return (elf_header.e_machine == EM_AARCH64 ? aarch64_slot : x86_64_slot)(&stubs, address - stubs.address);
    }
    return 0;
}

static const char *relocation_target(Elf *elf, const GElf_Shdr *relocations, const GElf_Rela *relocation,
                                     const struct symbol_table *symbols)
{
    /* Without a symbol it is an indirect function of this module, and the addend is its resolver. */
    if (!GELF_R_SYM(relocation->r_info))
        return symbol_table_find(symbols, (uint64_t)relocation->r_addend).name;
    Elf_Scn *section = elf_getscn(elf, relocations->sh_link);
    GElf_Shdr header;
    GElf_Sym symbol;
    if (!gelf_getshdr(section, &header) ||
        !gelf_getsym(elf_getdata(section, NULL), (int)GELF_R_SYM(relocation->r_info), &symbol))
        return NULL;
    return elf_strptr(elf, header.sh_link, symbol.st_name);
}

const char *plt_target(const struct elf_file *file, const struct symbol_table *symbols, uint64_t address)
{
    uint64_t slot = slot_of_stub(file, address);
    size_t index;
    if (!slot || elf_getshdrnum(file->elf, &index) != 0)
        return NULL;
    /* Backwards, since the table's own few relocations follow the many for data. */
    while (index-- > 0) {
        Elf_Scn *section = elf_getscn(file->elf, index);
        GElf_Shdr header;
        if (!gelf_getshdr(section, &header) || header.sh_type != SHT_RELA || !(header.sh_flags & SHF_ALLOC))
            continue;
        Elf_Data *data = elf_getdata(section, NULL);
        GElf_Rela relocation;
        for (int i = 0; gelf_getrela(data, i, &relocation); i++)
            if (relocation.r_offset == slot)
                return relocation_target(file->elf, &header, &relocation, symbols);
    }
    return NULL;
}
