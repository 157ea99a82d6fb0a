#include "formats/pprof/decoder.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "formats/pprof/read_limits.h"

static const char *const entry_names[PROFILE_FIELDS] = {
    [PROFILE_SAMPLE_TYPE] = "sample type", [PROFILE_SAMPLE] = "sample",           [PROFILE_MAPPING] = "mapping",
    [PROFILE_LOCATION] = "location",       [PROFILE_FUNCTION_TABLE] = "function", [PROFILE_STRING] = "string",
};

/* Mappings, locations and functions all have their id in field 1. */
static void index_id(struct decoder *decoder, const struct field *field, struct entry *entry)
{
    uint64_t id = 0;
    struct span rest = field->bytes;
    for (struct field inner; wire_next_field(&decoder->source, &rest, &inner);) {
        id = inner.number == LOCATION_ID ? inner.value : id;
        entry->line_count += inner.number == LOCATION_LINE;
    }
    entry->line_count += entry->line_count == 0; /* its address makes a frame */

    struct entries *table = &decoder->tables[field->number];
    table->ids.item_size = sizeof id;
    uint32_t index;
    if (!table_intern(&table->ids, &id, &index))
        source_fail_no_memory(&decoder->source);
    else if (id == 0 || index != table->count)
        source_fail(&decoder->source, field->bytes.at,
                    "%s id %" PRIu64 " is %s; the file is damaged, or is several joined into one",
                    entry_names[field->number], id, id ? "used twice" : "not valid");
}

static void index_entry(struct decoder *decoder, const struct field *field)
{
    struct entries *table = &decoder->tables[field->number];
    struct entry entry = {.bytes = field->bytes};
    if (field->number >= PROFILE_MAPPING && field->number <= PROFILE_FUNCTION_TABLE)
        index_id(decoder, field, &entry);
    if (ARRAY_RESERVE(table->items, table->capacity, table->count + 1))
        table->items[table->count++] = entry;
    else
        source_fail_no_memory(&decoder->source);
}

/* A scan of its own, so that too many entries are refused before they take any memory. */
static void check_entries(struct decoder *decoder)
{
    size_t counts[PROFILE_STRING + 1] = {0};
    struct span rest = decoder->whole;
    for (struct field field; wire_next_field(&decoder->source, &rest, &field);) {
        if (field.number > PROFILE_STRING)
            continue;
        if (!field.delimited)
            source_fail(&decoder->source, field.bytes.at, "a number stands in place of a %s; the file is damaged",
                        entry_names[field.number]);
        size_t limit = field.number == PROFILE_SAMPLE_TYPE ? MAX_METRICS : MAX_ENTRIES;
        if (++counts[field.number] > limit)
            source_fail(&decoder->source, field.bytes.at, "there are more %ss than the limit of %zu",
                        entry_names[field.number], limit);
    }
}

void decoder_index(struct decoder *decoder)
{
    check_entries(decoder);
    struct span rest = decoder->whole;
    for (struct field field; wire_next_field(&decoder->source, &rest, &field);) {
        if (field.number <= PROFILE_STRING && field.number != PROFILE_SAMPLE)
            index_entry(decoder, &field);
        else if (field.number < PROFILE_FIELDS)
            decoder->numbers[field.number] = field.value;
    }
    const struct entries *strings = &decoder->tables[PROFILE_STRING];
    if (strings->count == 0)
        source_fail(&decoder->source, rest.end, "there is no string table; the file is cut short, or is not pprof");
    else if (strings->items[0].bytes.at != strings->items[0].bytes.end)
        source_fail(&decoder->source, strings->items[0].bytes.at, "the first string isn't empty; the file is damaged");
}

void decoder_close(struct decoder *decoder)
{
    for (size_t i = 0; i < PROFILE_FIELDS; i++) {
        free(decoder->tables[i].items);
        table_free(&decoder->tables[i].ids);
    }
    free(decoder->frames);
    buffer_free(&decoder->text);
}

static void fail_missing(struct decoder *decoder, unsigned field, uint64_t id, const uint8_t *place)
{
    source_fail(&decoder->source, place, "there is no %s %" PRIu64 "; the file is damaged or cut short",
                entry_names[field], id);
}

static struct entry *find_entry(struct decoder *decoder, unsigned field, uint64_t id, const uint8_t *place)
{
    if (decoder->source.status != PROF_OK)
        return NULL;
    struct entries *table = &decoder->tables[field];
    const uint64_t *ids = table->ids.items;
    if (id - 1 < table->count && ids[id - 1] == id)
        return &table->items[id - 1];
    uint32_t index = 0;
    if (table->count > 0 && !table_intern(&table->ids, &id, &index))
        source_fail_no_memory(&decoder->source);
    else if (index < table->count)
        return &table->items[index];
    fail_missing(decoder, field, id, place);
    return NULL;
}

char *decoder_scratch_string(struct decoder *decoder, uint64_t index, const uint8_t *place)
{
    static char nothing[1];
    const struct entries *strings = &decoder->tables[PROFILE_STRING];
    if (decoder->source.status != PROF_OK || index >= strings->count) {
        fail_missing(decoder, PROFILE_STRING, index, place);
        return nothing;
    }
    struct span bytes = strings->items[index].bytes;
    size_t size = (size_t)(bytes.end - bytes.at);
    if (__builtin_sub_overflow(decoder->text_allowance, size, &decoder->text_allowance)) {
        source_fail(&decoder->source, place, "its names expand past the limit for a file of its size");
        return nothing;
    }
    buffer_truncate(&decoder->text, 0);
    buffer_append(&decoder->text, bytes.at, size);
    if (decoder->text.failed) {
        source_fail_no_memory(&decoder->source);
        return nothing;
    }
    for (char *text = decoder->text.data, *zero = text; (zero = memchr(zero, 0, size - (size_t)(zero - text)));)
        *zero = ' ';
    return decoder->text.data;
}

const char *decoder_string(struct decoder *decoder, uint64_t index, const uint8_t *place)
{
    return profile_string(decoder->profile, index ? decoder_scratch_string(decoder, index, place) : "");
}

static uint32_t module_of(struct decoder *decoder, struct entry *mapping)
{
    if (!mapping || mapping->made)
        return mapping ? mapping->made : 0;
    uint64_t fields[MAPPING_FIELDS];
    wire_get_numbers(&decoder->source, mapping->bytes, fields, MAPPING_FIELDS);
    struct module module = {.path = decoder_string(decoder, fields[MAPPING_FILE], mapping->bytes.at)};
    module.build_id = decoder_string(decoder, fields[MAPPING_BUILD_ID], mapping->bytes.at);
    return mapping->made = profile_module(decoder->profile, module);
}

const char *decoder_add_modules(struct decoder *decoder)
{
    struct entries *mappings = &decoder->tables[PROFILE_MAPPING];
    for (size_t i = 0; i < mappings->count; i++)
        module_of(decoder, &mappings->items[i]);
    return decoder->profile->modules[mappings->count > 0 ? mappings->items[0].made : 0].path;
}

static uint32_t line_number(uint64_t number)
{
    return number <= UINT32_MAX ? (uint32_t)number : 0;
}

static struct frame read_line(struct decoder *decoder, struct span bytes, uint32_t module)
{
    uint64_t line[LINE_FIELDS], fields[FUNCTION_FIELDS];
    wire_get_numbers(&decoder->source, bytes, line, LINE_FIELDS);
    struct entry *entry = find_entry(decoder, PROFILE_FUNCTION_TABLE, line[LINE_FUNCTION], bytes.at);
    if (!entry)
        return (struct frame){0};
    if (!entry->made || decoder->profile->functions[entry->made].module != module) {
        wire_get_numbers(&decoder->source, entry->bytes, fields, FUNCTION_FIELDS);
        uint64_t name = fields[FUNCTION_NAME] ? fields[FUNCTION_NAME] : fields[FUNCTION_SYSTEM_NAME];
        struct function function = {.line = line_number(fields[FUNCTION_START_LINE]), .module = module};
        function.name = decoder_string(decoder, name, entry->bytes.at);
        function.file = decoder_string(decoder, fields[FUNCTION_FILE], entry->bytes.at);
        entry->made = profile_function(decoder->profile, function);
    }
    return (struct frame){.function = entry->made, .line = line_number(line[LINE_NUMBER])};
}

/* "libc.so.6+0x2724a", with the offset in the file, or a bare address. */
static struct frame name_by_address(struct decoder *decoder, struct entry *mapping, uint64_t address)
{
    uint64_t fields[MAPPING_FIELDS] = {0};
    uint32_t module = module_of(decoder, mapping);
    if (mapping)
        wire_get_numbers(&decoder->source, mapping->bytes, fields, MAPPING_FIELDS);
    const char *file = basename(decoder_scratch_string(decoder, fields[MAPPING_FILE], decoder->whole.at));
    if (*file)
        address += fields[MAPPING_OFFSET] - fields[MAPPING_START];
    struct buffer name = {0};
    buffer_printf(&name, "%s%s0x%" PRIx64, file, *file ? "+" : "", address);
    if (name.failed)
        source_fail_no_memory(&decoder->source);
    uint32_t function = profile_function(decoder->profile, (struct function){.name = name.data, .module = module});
    buffer_free(&name);
    decoder->has_unnamed_code = true;
    return (struct frame){.function = function};
}

static void read_location(struct decoder *decoder, const struct entry *location, uint32_t *frames)
{
    uint64_t fields[LOCATION_FIELDS];
    struct span rest = location->bytes;
    wire_get_numbers(&decoder->source, rest, fields, LOCATION_FIELDS);
    uint64_t mapping_id = fields[LOCATION_MAPPING];
    struct entry *mapping = mapping_id ? find_entry(decoder, PROFILE_MAPPING, mapping_id, rest.at) : NULL;
    uint32_t module = module_of(decoder, mapping);
    bool all_inlined = decoder->ours && fields[LOCATION_ADDRESS] == ADDRESS_ALL_INLINED;
    size_t count = 0;
    for (struct field field; wire_next_field(&decoder->source, &rest, &field);) {
        if (field.number != LOCATION_LINE)
            continue;
        struct frame frame = read_line(decoder, field.bytes, module);
        frame.inlined = all_inlined || count + 1 < location->line_count;
        /* With a line, another tool has named it since. */
        if (decoder->ours && module && !frame.inlined && !frame.line)
            frame.address = fields[LOCATION_ADDRESS];
        frames[count++] = profile_frame(decoder->profile, frame);
    }
    if (count == 0)
        frames[0] = profile_frame(decoder->profile, name_by_address(decoder, mapping, fields[LOCATION_ADDRESS]));
}

struct entry *decoder_location(struct decoder *decoder, uint64_t id, const uint8_t *place)
{
    return find_entry(decoder, PROFILE_LOCATION, id, place);
}

const uint32_t *decoder_frames(struct decoder *decoder, struct entry *location)
{
    if (location->made)
        return decoder->frames + location->made;
    size_t first = decoder->frame_count ? decoder->frame_count : 1;
    if (!ARRAY_RESERVE(decoder->frames, decoder->frame_capacity, first + location->line_count)) {
        source_fail_no_memory(&decoder->source);
        return NULL;
    }
    read_location(decoder, location, decoder->frames + first);
    if (decoder->source.status != PROF_OK)
        return NULL;
    location->made = (uint32_t)first;
    decoder->frame_count = first + location->line_count;
    return decoder->frames + first;
}
