#include "unwind/eh_frame.h"

#include "unwind/registered.h"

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

static bool parse_cie(struct cursor section, uint32_t expected_id, struct fde *fde)
{
    struct cursor cie = take_entry(&section);
    uint64_t id = cursor_unsigned(&cie, 4);
    uint8_t version = cursor_byte(&cie);
    if (id != expected_id || (version != 1 && version != 3 && version != 4))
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

/* An FDE names its CIE by the distance back to it, or in .debug_frame by its offset. A CIE has a fixed id there. */
static bool parse_cie_of(struct frame_section section, struct cursor *entry, struct fde *fde)
{
    uintptr_t here = entry->at;
    uint64_t reference = cursor_unsigned(entry, 4);
    if (!section.debug_frame)
        return reference != 0 && parse_cie(cursor_at(section.module, here - reference), 0, fde);
    struct cursor cie = *section.debug_frame;
    cursor_skip(&cie, reference);
    return parse_cie(cie, UINT32_MAX, fde);
}

/* False too if the entry is a CIE. */
static bool parse_fde(struct frame_section section, struct cursor entry, struct fde *fde)
{
    if (!parse_cie_of(section, &entry, fde))
        return false;
    fde->start = cursor_pointer(&entry, fde->pointer_encoding) + (section.debug_frame ? section.module->bias : 0);
    fde->end = fde->start + cursor_pointer(&entry, fde->pointer_encoding & POINTER_FORMAT);
    if (fde->has_augmentation_data)
        cursor_skip(&entry, cursor_uleb(&entry));
    fde->instructions = entry;
    return !entry.failed;
}

static bool covers(const struct fde *fde, uintptr_t address)
{
    return address >= fde->start && address < fde->end;
}

bool fde_next(struct frame_section section, struct cursor *entries, uintptr_t *address, struct fde *fde)
{
    for (;;) {
        *address = entries->at;
        struct cursor entry = take_entry(entries);
        if (entry.at == entry.end)
            return false;
        if (parse_fde(section, entry, fde))
            return true;
    }
}

static bool search_section(const struct module_view *module, uintptr_t start, uintptr_t address, struct fde *fde)
{
    struct cursor entries = cursor_at(module, start);
    while (fde_next((struct frame_section){module, NULL}, &entries, &start, fde))
        if (covers(fde, address))
            return true;
    return false;
}

/* The last row whose code starts at or before `offset`. */
static bool search_table(struct cursor table, int64_t offset, struct fde_index_row *found)
{
    size_t low = 0;
    size_t high = (table.end - table.at) / sizeof *found;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        struct fde_index_row row;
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

struct eh_frame_hdr {
    uintptr_t start;
    uintptr_t section;
    bool has_table; /* a linker leaves it out when it can't make sense of some input */
    struct cursor table;
};

static bool parse_header(const struct module_view *module, struct eh_frame_hdr *header)
{
    header->start = module->bias + module->layout->eh_frame_hdr;
    struct cursor bytes = cursor_at(module, header->start);
    uint8_t version = cursor_byte(&bytes);
    uint8_t section_encoding = cursor_byte(&bytes);
    uint8_t count_encoding = cursor_byte(&bytes);
    header->has_table = cursor_byte(&bytes) == (POINTER_FROM_TABLE | POINTER_S32);
    header->section = cursor_pointer(&bytes, section_encoding);
    if (module->layout->eh_frame_hdr == 0 || bytes.failed || version != 1)
        return false;
    uint32_t count = header->has_table ? (uint32_t)cursor_pointer(&bytes, count_encoding) : 0;
    header->table = cursor_take(&bytes, count * sizeof(struct fde_index_row));
    return true;
}

size_t fde_count(const struct module_view *module)
{
    struct eh_frame_hdr header;
    return parse_header(module, &header) ? (header.table.end - header.table.at) / sizeof(struct fde_index_row) : 0;
}

static bool search_eh_frame(const struct module_view *module, uintptr_t address, struct fde *fde)
{
    struct eh_frame_hdr header;
    struct fde_index_row row = {0};
    if (!parse_header(module, &header))
        return false;
    if (!header.has_table)
        return search_section(module, header.section, address, fde);
    if (!search_table(header.table, (int64_t)(address - header.start), &row))
        return false;
    struct cursor entry = cursor_at(module, header.start + (uintptr_t)row.fde);
    return parse_fde((struct frame_section){module, NULL}, take_entry(&entry), fde) && covers(fde, address);
}

static bool search_index(const struct debug_frame *index, uintptr_t address, struct fde_index_row *row)
{
    return index && search_table((struct cursor){.at = (uintptr_t)index->rows,
                                                 .end = (uintptr_t)(index->rows + index->row_count)},
                                 (int64_t)address, row);
}

static bool search_debug_frame(const struct module_view *module, uintptr_t address, struct fde *fde)
{
    const struct debug_frame *copy = module->layout->debug_frame;
    struct fde_index_row row = {0};
    if (!search_index(copy, address - module->bias, &row))
        return false;
    struct cursor entry = copy->section;
    cursor_skip(&entry, (uint64_t)row.fde);
    return parse_fde((struct frame_section){module, &copy->section}, take_entry(&entry), fde) && covers(fde, address);
}

static bool search_indexed_eh_frame(const struct module_view *module, uintptr_t address, struct fde *fde)
{
    struct fde_index_row row = {0};
    if (!search_index(module->layout->eh_frame_index, address - module->bias, &row))
        return false;
    struct cursor entry = cursor_at(module, module->bias + (uintptr_t)row.fde);
    return parse_fde((struct frame_section){module, NULL}, take_entry(&entry), fde) && covers(fde, address);
}

static bool search_registered(const struct module_view *module, uintptr_t address, struct fde *fde)
{
    uint32_t index = 0;
    for (uintptr_t section; (section = registered_next(address, &index)) != 0;)
        if (search_section(module, section, address, fde))
            return true;
    return false;
}

bool fde_find(const struct module_view *module, uintptr_t address, struct fde *fde)
{
    if (module->layout->is_generated)
        return search_registered(module, address, fde);
    return search_eh_frame(module, address, fde) || search_indexed_eh_frame(module, address, fde) ||
           search_debug_frame(module, address, fde);
}
