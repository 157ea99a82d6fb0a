#include "cli/symbolize.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "cli/debug_files.h"
#include "cli/progress.h"
#include "cli/terminal.h"
#include "model/copy.h"
#include "model/lookup.h"
#include "model/metric.h"
#include "symbols/frames.h"
#include "symbols/missing_debug_info.h"

/* What the frames of a module lack. */
enum lack {
    LACKS_NOTHING,
    LACKS_LINES,
    LACKS_NAMES,
};

struct renaming {
    struct copy copy;
    struct frame_table frames;
};

/* The first release kept no address, but named a function by its start. Other profilers give offsets in the file. */
static uint64_t address_of(const prof_profile *profile, const struct frame *frame)
{
    uint64_t address =
        frame->address || !profile->heading.mode ? frame->address : function_offset(profile, frame->function);
    return address == code_address(address) ? address : 0;
}

static void find_lacks(const prof_profile *profile, enum lack *lacks)
{
    for (const struct frame *frame = profile->frames + 1; frame < profile->frames + profile->frame_count; frame++) {
        enum lack *module = &lacks[profile->functions[frame->function].module];
        if (*module != LACKS_NAMES && address_of(profile, frame))
            *module = function_offset(profile, frame->function) ? LACKS_NAMES : LACKS_LINES;
    }
}

/* Returns its size, or 0 if it is not hexadecimal. */
static size_t parse_build_id(const char *hex, uint8_t bytes[BUILD_ID_MAX])
{
    size_t size = 0;
    for (; size < BUILD_ID_MAX && isxdigit((unsigned char)hex[0]) && isxdigit((unsigned char)hex[1]); hex += 2)
        bytes[size++] = (uint8_t)strtoul((const char[]){hex[0], hex[1], '\0'}, NULL, 16);
    return *hex ? 0 : size;
}

/* NULL if there is no debug file, or nothing that one would add. */
static struct binary *open_binary(const struct module *module, enum lack lack, struct debug_store *store)
{
    uint8_t build_id[BUILD_ID_MAX];
    size_t size = parse_build_id(module->build_id, build_id);
    struct elf_file file = {0};
    if (lack == LACKS_NOTHING || (lack == LACKS_LINES && is_part_of_glibc(module->path)) || !size ||
        !store->find(store, build_id, size, &file))
        return NULL;
    return binary_from_debug_file(module->path, module->build_id, &file, store);
}

/* A traced call is recorded by its function's entry, which stands for the function and not for its first line. */
static bool is_entry(const prof_profile *profile, const struct frame *frame, struct binary *binary)
{
    return !frame->address || (profile_metric_index(profile, PROF_METRIC_CALLS) != NO_METRIC &&
                               symbol_table_find(binary_symbols(binary), frame->address).start == frame->address);
}

static uint32_t replace_frame(struct copy *copy, uint32_t parent, uint32_t index)
{
    struct frame_table *table = &((struct renaming *)copy)->frames;
    const struct frame *frame = &copy->from->frames[index];
    uint32_t module = copy->from->functions[frame->function].module;
    struct binary *binary = table->binaries[module];
    uint64_t address = binary ? address_of(copy->from, frame) : 0;
    if (!address)
        return 0;
    const struct code_frames *code = (is_entry(copy->from, frame, binary) ? frames_of_entry : frames_of_instruction)(
        table, CODE_ID(module, address));
    uint32_t function = code ? copy->to->frames[code->frames[0]].function : 0;
    if (!function || function_offset(copy->to, function))
        return 0;
    copy->functions[frame->function] = function; /* for its durations */
    return frames_descend(copy->to, parent, code);
}

static void copy_notes_that_still_hold(const struct copy *copy, struct binary *const *binaries)
{
    const prof_profile *from = copy->from;
    for (size_t i = 0; i < from->note_count; i++) {
        bool holds = true;
        for (size_t module = 1; module < from->module_count; module++)
            holds &= !binaries[module] || !is_note_on_module(from->notes[i], from->modules[module].path);
        if (holds)
            profile_note_on(copy->to, from->note_topics[i], from->notes[i]);
    }
}

static prof_status fill(struct renaming *renaming)
{
    struct copy *copy = &renaming->copy;
    copy->replace_frame = replace_frame;
    copy_heading(copy);
    copy_notes_that_still_hold(copy, renaming->frames.binaries);
    prof_status status = copy_samples(copy, NULL);
    if (status == PROF_OK)
        status = copy_timeline(copy, NULL);
    for (size_t i = 0; i < copy->from->durations_count; i++)
        copy_durations(copy, copy->from->durations[i]);
    return status != PROF_OK || frame_table_add_notes(&renaming->frames) ? status : fail_no_memory();
}

static prof_status rename_frames(prof_profile **profile, struct binary **binaries)
{
    progress_step("naming code");
    prof_profile *named = profile_create();
    struct renaming renaming = {.frames = {.profile = named, .binaries = binaries}};
    prof_status status = copy_open(&renaming.copy, named, *profile);
    if (status == PROF_OK)
        status = fill(&renaming);
    copy_close(&renaming.copy);
    frame_table_free(&renaming.frames);
    prof_profile_free(status == PROF_OK ? *profile : named);
    if (status == PROF_OK)
        *profile = named;
    return status;
}

/* The likeliest cause is a debug file of another build. */
static void warn_of_unused_folders(const prof_profile *profile, const enum lack *lacks, struct binary *const *binaries)
{
    for (size_t i = 1; i < profile->module_count; i++) {
        const struct module *module = &profile->modules[i];
        if (lacks[i] != LACKS_NAMES || binaries[i] || is_part_of_glibc(module->path))
            continue;
        if (*module->build_id)
            complain("--symbols has no debug file for %s, whose build id is %s", module->path, module->build_id);
        else
            complain("%s has no build id, so no debug file can be matched to it; link it with --build-id",
                     module->path);
    }
}

prof_status symbolize(prof_profile **profile, char **folders)
{
    size_t count = (*profile)->module_count;
    enum lack *lacks = calloc(count, sizeof *lacks);
    struct binary **binaries = calloc(count, sizeof(struct binary *));
    if (!lacks || !binaries) {
        free(lacks);
        free(binaries);
        return fail_no_memory();
    }
    find_lacks(*profile, lacks);
    struct debug_files files = debug_files_open(folders);
    bool has_any = false;
    for (size_t i = 1; i < count && i < MODULE_MARKER; i++) {
        binaries[i] = open_binary(&(*profile)->modules[i], lacks[i], &files.store);
        has_any |= binaries[i] != NULL;
    }
    if (*folders && !files.has_used_folders)
        warn_of_unused_folders(*profile, lacks, binaries);
    prof_status status = has_any ? rename_frames(profile, binaries) : PROF_OK;
    for (size_t i = 1; i < count; i++)
        binary_close(binaries[i]);
    debug_files_close(&files);
    free(binaries);
    free(lacks);
    return status;
}
