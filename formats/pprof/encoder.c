#include "formats/pprof/encoder.h"

#include <stdlib.h>
#include <string.h>

#include "base/pool.h"
#include "formats/pprof/schema.h"
#include "formats/pprof/wire.h"

/*
 * Functions and mappings have the model's indices as their ids. That leaves the one after the last function for
 * [truncated], which frame 0 stands for here.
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
    };
    uint32_t none;
    intern(encoder, &encoder->links, &(struct link){0}, &none);
    encoder_string(encoder, "");
    encoder->entries.failed |= !encoder->plain_locations || !encoder->written_functions;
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

static void put_location(struct encoder *encoder, uint32_t id, const uint32_t *frames, size_t count)
{
    const prof_profile *profile = encoder->profile;
    uint32_t outermost = frames[count - 1];
    wire_put_number(&encoder->message, LOCATION_ID, id);
    wire_put_number(&encoder->message, LOCATION_MAPPING, module_of(profile, outermost));
    wire_put_number(&encoder->message, LOCATION_ADDRESS, profile->frames[outermost].inlined ? ADDRESS_ALL_INLINED : 0);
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

/* The flags keep pprof from looking for the file and naming the functions again. */
static void put_mapping(struct encoder *encoder, uint64_t id, const struct module *module)
{
    uint64_t fields[MAPPING_FIELDS] = {
        [MAPPING_ID] = id,       [MAPPING_HAS_FUNCTIONS] = 1, [MAPPING_HAS_FILES] = 1,
        [MAPPING_HAS_LINES] = 1, [MAPPING_HAS_INLINED] = 1,
    };
    fields[MAPPING_FILE] = encoder_string(encoder, module->path);
    fields[MAPPING_BUILD_ID] = encoder_string(encoder, module->build_id);
    wire_put_numbers(&encoder->entries, PROFILE_MAPPING, fields, MAPPING_FIELDS);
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
    put_mapping(encoder, program, &profile->modules[program < profile->module_count ? program : 0]);
    for (size_t i = 1; i < profile->module_count; i++) {
        if (i != program)
            put_mapping(encoder, i, &profile->modules[i]);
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
