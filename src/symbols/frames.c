#include "symbols/frames.h"

#include <stdlib.h>

#include "symbols/cache.h"
#include "symbols/identical_code.h"
#include "symbols/loaded.h"
#include "symbols/missing_debug_info.h"
#include "symbols/plt.h"

static const char *name_without_binary(struct frame_table *table, code_id code)
{
    switch (code) {
    case CODE_TRUNCATED:
        return TRUNCATED_NAME;
    case CODE_UNSAMPLED:
        return UNSAMPLED_NAME;
    case CODE_OVERFLOW:
        return OVERFLOW_NAME;
    case CODE_STILL_HELD:
        return STILL_HELD_NAME;
    case CODE_UNKNOWN_HOLDER:
        return UNKNOWN_HOLDER_NAME;
    default:
        if (code_module(code) != MODULE_NONE || table->binaries)
            return UNKNOWN_NAME;
        return jit_name(&table->jit_names, table->profile, code_address(code));
    }
}

static struct binary *binary_of(struct frame_table *table, uint32_t module)
{
    if (table->binaries)
        return table->binaries[module];
    if (!module_by_number(module))
        return NULL;
    struct binary *binary = cache_binary(module);
    table->failed |= !binary;
    return binary;
}

/* In an executable that is not position-independent, the address of a library's function is that of its stub. */
static code_id follow_stub(struct frame_table *table, code_id entry)
{
    struct binary *binary = binary_of(table, code_module(entry));
    const char *name = binary ? plt_target(&binary->file, binary_symbols(binary), code_address(entry)) : NULL;
    if (!name)
        return entry;
    struct buffer modules = {0};
    loaded_list(&modules);
    table->failed |= modules.failed;
    for (size_t i = 0; i < modules.size / sizeof(uint32_t); i++) {
        uint32_t module = ((const uint32_t *)(const void *)modules.data)[i];
        struct binary *library = binary_of(table, module);
        uint64_t address = library ? symbol_table_exported(binary_symbols(library), name) : 0;
        table->failed |= library && binary_has_failed(library);
        if (address) {
            entry = CODE_ID(module, address);
            break;
        }
    }
    buffer_free(&modules);
    return entry;
}

/* Returns the module's index in the profile. */
static uint32_t locate(struct frame_table *table, struct binary *binary, code_id code, struct source_location *location)
{
    if (!binary) {
        location->frames[0] = (struct source_frame){.function = {.name = name_without_binary(table, code), .file = ""}};
        location->count = 1;
        location->continues_caller = location->lacks_debug_info = false;
        return 0;
    }
    binary_locate(binary, code_address(code), location);
    table->failed |= binary_has_failed(binary) || !note_unread_files(table->profile, binary);
    return profile_module(table->profile, (struct module){binary->path, binary->build_id});
}

static struct code_frames *describe(struct frame_table *table, code_id code, bool is_entry)
{
    struct source_location location;
    code_id target = is_entry ? follow_stub(table, code) : code;
    if (!table->binaries)
        target = remapped_code_original(&table->remapped_code, target);
    struct binary *binary = binary_of(table, code_module(target));
    uint32_t module = locate(table, binary, target, &location);
    uint32_t count = is_entry ? 1 : (uint32_t)location.count;
    struct code_frames *result = table->failed ? NULL : malloc(sizeof *result + count * sizeof *result->frames);
    if (!result)
        return NULL;
    result->code = code;
    result->continues_caller = location.continues_caller && !is_entry;
    result->count = count;
    for (uint32_t i = 0; i < count; i++) {
        const struct source_frame *source = &location.frames[location.count - 1 - i];
        struct function function = {source->function.name, source->function.file, source->function.line, module};
        struct frame frame = {
            .function = profile_function(table->profile, function),
            .line = is_entry ? 0 : source->line,
            .inlined = i > 0,
            .address = location.lacks_debug_info ? code_address(target) : 0,
        };
        result->frames[i] = profile_frame(table->profile, frame);
        if (binary && i == 0)
            identical_code_add(&table->identical_code, table->profile, frame.function, binary, code_address(target));
    }
    return result;
}

static const struct code_frames *find(struct frame_table *table, struct code_frames **known, code_id code)
{
    struct code_frames *frames;
    HASH_FIND(hh, *known, &code, sizeof code, frames);
    if (frames || table->failed)
        return frames;
    cache_lock();
    frames = describe(table, code, known == &table->entries);
    cache_unlock();
    if (frames) {
        HASH_ADD(hh, *known, code, sizeof code, frames);
        if (HASH_WAS_ADDED(frames))
            return frames;
    }
    free(frames);
    table->failed = true;
    return NULL;
}

const struct code_frames *frames_of_instruction(struct frame_table *table, code_id code)
{
    return find(table, &table->instructions, code);
}

const struct code_frames *frames_of_entry(struct frame_table *table, code_id entry)
{
    return find(table, &table->entries, entry);
}

/* A part that was split off a function takes its caller's place, if that is the function: it is not a second call. */
static uint32_t enter_part(prof_profile *profile, uint32_t parent, uint32_t frame_index)
{
    struct frame frame = profile->frames[frame_index], caller = profile->frames[profile->nodes[parent].frame];
    if (caller.function != frame.function)
        return profile_node(profile, parent, frame_index);
    frame.inlined = caller.inlined;
    return profile_node(profile, profile->nodes[parent].parent, profile_frame(profile, frame));
}

uint32_t frames_descend(prof_profile *profile, uint32_t node, const struct code_frames *code)
{
    for (uint32_t i = 0; code && i < code->count; i++)
        node = (i == 0 && code->continues_caller ? enter_part : profile_node)(profile, node, code->frames[i]);
    return node;
}

bool frame_table_add_notes(struct frame_table *table)
{
    return !table->failed && profile_status(table->profile) == PROF_OK && note_missing_debug_info(table->profile) &&
           note_identical_code(table->profile, &table->identical_code);
}

static void free_frames(struct code_frames *known)
{
    struct code_frames *frames = known;
    HASH_CLEAR(hh, known);
    for (struct code_frames *next; frames; frames = next) {
        next = frames->hh.next;
        free(frames);
    }
}

void frame_table_free(struct frame_table *table)
{
    free_frames(table->instructions);
    free_frames(table->entries);
    buffer_free(&table->remapped_code.mappings);
    perf_map_free(&table->jit_names.map);
    buffer_free(&table->identical_code);
}
