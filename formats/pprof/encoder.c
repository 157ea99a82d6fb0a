#include "formats/pprof/encoder.h"

#include <stdlib.h>
#include <string.h>

#include "base/pool.h"
#include "formats/pprof/schema.h"
#include "formats/pprof/wire.h"
#include "model/lookup.h"

/*
 * Functions and mappings have the model's indices as their ids. That leaves the one after the last function for
 * [truncated], which frame 0 stands for here. pprof names a mapping's locations all or none, so those that keep their
 * addresses have a second mapping of the module, numbered after all the first ones.
 */
#define TRUNCATED_FRAME 0u

/* A location is a chain of frames, each inlined into the next. Its id is the index of its last link. */
struct link {
    uint32_t frame;
    uint32_t inner;
    uint32_t is_last;
};

/* Whether the item is new. */
static bool intern(struct encoder *encoder, struct table *table, const void *item, uint32_t *index)
{
    size_t before = table->count;
    *index = 0;
    encoder->entries.failed |= !table_intern(table, item, index);
    return table->count > before;
}

uint32_t encoder_string(struct encoder *encoder, const char *text)
{
    uint32_t index;
    const char *key = *text ? text : NULL;
    if (intern(encoder, &encoder->strings, &key, &index))
        wire_put_bytes(&encoder->string_table, PROFILE_STRING, text, strlen(text));
    return index;
}

const char *encoder_take_text(struct encoder *encoder)
{
    const char *copy = pool_bytes(&encoder->texts, buffer_text(&encoder->text), encoder->text.size);
    encoder->entries.failed |= !copy || encoder->text.failed;
    buffer_truncate(&encoder->text, 0);
    return copy ? copy : "";
}

prof_status encoder_open(struct encoder *encoder, const prof_profile *profile)
{
    *encoder = (struct encoder){
        .profile = profile,
        .strings.item_size = sizeof(const char *),
        .links.item_size = sizeof(struct link),
        .plain_locations = calloc(profile->frame_count, sizeof(uint32_t)),
        .written_functions = calloc(profile->function_count + 1, sizeof(bool)),
        .modules = calloc(profile->module_count, sizeof *encoder->modules),
    };
    uint32_t none;
    intern(encoder, &encoder->links, &(struct link){0}, &none);
    encoder_string(encoder, "");
    encoder->entries.failed |= !encoder->plain_locations || !encoder->written_functions || !encoder->modules;
    return buffer_status(&encoder->entries);
}

void encoder_close(struct encoder *encoder)
{
    buffer_free(&encoder->entries);
    buffer_free(&encoder->string_table);
    buffer_free(&encoder->message);
    buffer_free(&encoder->text);
    pool_free(&encoder->texts);
    table_free(&encoder->strings);
    table_free(&encoder->links);
    free(encoder->plain_locations);
    free(encoder->written_functions);
    free(encoder->modules);
}

/* There is no system name: given one equal to the name, pprof would shorten what looks like C++. */
static uint64_t function_id(struct encoder *encoder, uint32_t frame)
{
    static const struct function truncated = {.name = TRUNCATED_NAME, .file = ""};
    const prof_profile *profile = encoder->profile;
    uint64_t id = frame == TRUNCATED_FRAME ? profile->function_count : profile->frames[frame].function;
    if (encoder->written_functions[id])
        return id;
    encoder->written_functions[id] = true;
    const struct function *function = frame == TRUNCATED_FRAME ? &truncated : &profile->functions[id];
    uint64_t fields[FUNCTION_FIELDS] = {[FUNCTION_ID] = id, [FUNCTION_START_LINE] = function->line};
    fields[FUNCTION_NAME] = encoder_string(encoder, function->name);
    fields[FUNCTION_FILE] = encoder_string(encoder, function->file);
    wire_put_numbers(&encoder->entries, PROFILE_FUNCTION_TABLE, fields, FUNCTION_FIELDS);
    return id;
}

static uint32_t module_of(const prof_profile *profile, uint32_t frame)
{
    return profile->functions[profile->frames[frame].function].module;
}

static void put_mapping_and_address(struct encoder *encoder, uint32_t outermost)
{
    const prof_profile *profile = encoder->profile;
    const struct frame *frame = &profile->frames[outermost];
    uint64_t mapping = module_of(profile, outermost), address = frame->inlined ? ADDRESS_ALL_INLINED : 0;
    if (encoder->keeps_addresses && mapping && frame->address && !frame->inlined) {
        encoder->modules[mapping].has_addresses = true;
        encoder->modules[mapping].lacks_names |= function_offset(profile, frame->function) != 0;
        mapping += profile->module_count;
        address = frame->address;
    }
    wire_put_number(&encoder->message, LOCATION_MAPPING, mapping);
    wire_put_number(&encoder->message, LOCATION_ADDRESS, address);
}

static void put_location(struct encoder *encoder, uint32_t id, const uint32_t *frames, size_t count)
{
    const prof_profile *profile = encoder->profile;
    wire_put_number(&encoder->message, LOCATION_ID, id);
    put_mapping_and_address(encoder, frames[count - 1]);
    for (size_t i = 0; i < count; i++) {
        uint64_t line[LINE_FIELDS] = {
            [LINE_FUNCTION] = function_id(encoder, frames[i]),
            [LINE_NUMBER] = profile->frames[frames[i]].line,
        };
        wire_put_numbers(&encoder->message, LOCATION_LINE, line, LINE_FIELDS);
    }
    wire_put_message(&encoder->entries, PROFILE_LOCATION, &encoder->message);
}

static uint32_t location_id(struct encoder *encoder, const uint32_t *frames, size_t count)
{
    if (count == 1 && encoder->plain_locations[frames[0]])
        return encoder->plain_locations[frames[0]];
    uint32_t id = 0;
    bool is_new = false;
    for (size_t i = 0; i < count; i++)
        is_new = intern(encoder, &encoder->links, &(struct link){frames[i], id, i + 1 == count}, &id);
    if (is_new)
        put_location(encoder, id, frames, count);
    if (count == 1)
        encoder->plain_locations[frames[0]] = id;
    return id;
}

void encoder_put_stack(struct encoder *encoder, const struct whole_stack *stack, struct buffer *ids)
{
    const prof_profile *profile = encoder->profile;
    const uint32_t *frames = stack->frames;
    for (size_t first = 0, last = 0; first < stack->count; first = ++last) {
        while (last + 1 < stack->count && profile->frames[frames[last]].inlined &&
               module_of(profile, frames[last]) == module_of(profile, frames[last + 1]))
            last++;
        wire_put_varint(ids, location_id(encoder, frames + first, last + 1 - first));
    }
    if (stack->truncated)
        wire_put_varint(ids, location_id(encoder, &(uint32_t){TRUNCATED_FRAME}, 1));
}

static void put_mapping(struct encoder *encoder, const struct module *module, uint64_t fields[MAPPING_FIELDS])
{
    fields[MAPPING_FILE] = encoder_string(encoder, module->path);
    fields[MAPPING_BUILD_ID] = encoder_string(encoder, module->build_id);
    wire_put_numbers(&encoder->entries, PROFILE_MAPPING, fields, MAPPING_FIELDS);
}

/*
 * Any of the flags keeps pprof from looking for the file and naming the functions again. A mapping of the whole
 * address space tells it that addresses are those of the ELF file. That one goes first, or pprof would join the two.
 */
static void put_module(struct encoder *encoder, size_t index)
{
    const prof_profile *profile = encoder->profile;
    size_t known = index < profile->module_count ? index : 0;
    uint64_t with_addresses[MAPPING_FIELDS] = {
        [MAPPING_ID] = index + profile->module_count,
        [MAPPING_LIMIT] = UINT64_MAX,
        [MAPPING_HAS_FUNCTIONS] = !encoder->modules[known].lacks_names,
    };
    uint64_t named[MAPPING_FIELDS] = {
        [MAPPING_ID] = index,    [MAPPING_HAS_FUNCTIONS] = 1, [MAPPING_HAS_FILES] = 1,
        [MAPPING_HAS_LINES] = 1, [MAPPING_HAS_INLINED] = 1,
    };
    if (encoder->modules[known].has_addresses)
        put_mapping(encoder, &profile->modules[known], with_addresses);
    put_mapping(encoder, &profile->modules[known], named);
}

/* pprof takes the first mapping for the program's, and complains if there is none. */
static void put_mappings(struct encoder *encoder)
{
    const prof_profile *profile = encoder->profile;
    size_t program = 1;
    for (size_t i = profile->module_count - 1; i > 0; i--) {
        if (strcmp(basename(profile->modules[i].path), basename(profile->heading.program)) == 0)
            program = i;
    }
    put_module(encoder, program);
    for (size_t i = 1; i < profile->module_count; i++) {
        if (i != program)
            put_module(encoder, i);
    }
}

prof_status encoder_finish(struct encoder *encoder, struct buffer *out)
{
    put_mappings(encoder);
    buffer_append(out, encoder->entries.data, encoder->entries.size);
    buffer_append(out, encoder->string_table.data, encoder->string_table.size);
    out->failed |= encoder->entries.failed || encoder->string_table.failed;
    return buffer_status(out);
}
