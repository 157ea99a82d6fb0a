#include "unwind/eh_frame.h"

/* The body of the next CIE or FDE. It is empty at the section's end. */
static struct cursor take_entry(struct cursor *section)
{
    uint64_t length = cursor_unsigned(section, 4);
    return cursor_take(section, length == UINT32_MAX ? cursor_unsigned(section, 8) : length);
}

/* Each letter after the 'z' names one field of `data`. */
static bool parse_augmentation(struct cursor letters, struct cursor data, struct fde *fde)
{
    for (;;) {
        switch (cursor_byte(&letters)) {
        case '\0':
            return !data.failed;
        case 'R':
            fde->pointer_encoding = cursor_byte(&data);
            break;
        case 'P': /* the personality routine */
            cursor_pointer(&data, cursor_byte(&data) & POINTER_FORMAT);
            break;
        case 'L': /* how exception tables are referred to */
            cursor_byte(&data);
            break;
        case 'S':
            fde->is_signal_frame = true;
            break;
        case 'B': /* aarch64: the key that signs return addresses */
        case 'G': /* aarch64: the frame's memory is tagged */
            break;
        default:
            return false;
        }
    }
}

static bool parse_cie(struct cursor section, struct fde *fde)
{
    struct cursor cie = take_entry(&section);
    uint64_t id = cursor_unsigned(&cie, 4);
    uint8_t version = cursor_byte(&cie);
    if (id != 0 || (version != 1 && version != 3 && version != 4))
        return false;

    struct cursor letters = cie;
    while (cursor_byte(&cie) != '\0')
        continue;
    if (version == 4)
        cursor_skip(&cie, 2); /* the sizes of an address and of a segment selector */
    fde->code_factor = cursor_uleb(&cie);
    fde->data_factor = cursor_sleb(&cie);
    fde->return_column = version == 1 ? cursor_byte(&cie) : cursor_uleb(&cie);
    fde->pointer_encoding = POINTER_NATIVE;
    fde->is_signal_frame = false;

    uint8_t first = cursor_byte(&letters);
    fde->has_augmentation_data = first == 'z';
    if (first != '\0' && (first != 'z' || !parse_augmentation(letters, cursor_take(&cie, cursor_uleb(&cie)), fde)))
        return false;
    fde->common_instructions = cie;
    return !cie.failed;
}

/* False too if the entry is a CIE, or is for other code. */
static bool parse_fde(const struct module_view *module, struct cursor entry, uintptr_t address, struct fde *fde)
{
    uintptr_t here = entry.at;
    uint64_t back_to_cie = cursor_unsigned(&entry, 4);
    if (back_to_cie == 0 || !parse_cie(cursor_at(module, here - back_to_cie), fde))
        return false;
    fde->start = cursor_pointer(&entry, fde->pointer_encoding);
    fde->end = fde->start + cursor_pointer(&entry, fde->pointer_encoding & POINTER_FORMAT);
    if (fde->has_augmentation_data)
        cursor_skip(&entry, cursor_uleb(&entry));
    fde->instructions = entry;
    return !entry.failed && address >= fde->start && address < fde->end;
}

/* A linker leaves the sorted table out when it can't make sense of some input. */
static bool search_section(const struct module_view *module, uintptr_t start, uintptr_t address, struct fde *fde)
{
    struct cursor section = cursor_at(module, start);
    for (struct cursor entry = take_entry(&section); entry.at < entry.end; entry = take_entry(&section))
        if (parse_fde(module, entry, address, fde))
            return true;
    return false;
}

/* Both are offsets from the start of .eh_frame_hdr. */
struct table_row {
    int32_t code;
    int32_t fde;
};

/* The last row whose code starts at or before `offset`. */
static bool search_table(struct cursor table, int64_t offset, struct table_row *found)
{
    size_t low = 0;
    size_t high = (table.end - table.at) / sizeof *found;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        struct table_row row;
        if (!memory_read(table.memory, table.at + middle * sizeof row, &row, sizeof row))
            return false;
        if (row.code <= offset) {
            *found = row;
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low > 0;
}

bool fde_find(const struct module_view *module, uintptr_t address, struct fde *fde)
{
    if (module->layout->eh_frame_hdr == 0)
        return false;
    uintptr_t base = module->bias + module->layout->eh_frame_hdr;
    struct cursor header = cursor_at(module, base);
    uint8_t version = cursor_byte(&header);
    uint8_t section_encoding = cursor_byte(&header);
    uint8_t count_encoding = cursor_byte(&header);
    uint8_t table_encoding = cursor_byte(&header);
    uintptr_t section = cursor_pointer(&header, section_encoding);
    if (header.failed || version != 1)
        return false;
    if (table_encoding != (POINTER_FROM_TABLE | POINTER_S32))
        return search_section(module, section, address, fde);

    struct table_row row = {0};
    uint32_t count = (uint32_t)cursor_pointer(&header, count_encoding);
    if (!search_table(cursor_take(&header, count * sizeof row), (int64_t)(address - base), &row))
        return false;
    struct cursor entry = cursor_at(module, base + (uintptr_t)row.fde);
    return parse_fde(module, take_entry(&entry), address, fde);
}
