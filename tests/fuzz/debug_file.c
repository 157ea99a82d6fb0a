/*
 * Takes its input as a debug file, and names its code twice, with a release between. One seed has MiniDebugInfo, and
 * one has DWARF in deflate's stored blocks, so that mutations reach through the compression.
 * Seeds: tests/fuzz/debug_file.*.seed
 */
#include <stdlib.h>
#include <string.h>

#include "symbols/binary.h"
#include "symbols/identical_code.h"

#define FUNCTIONS_MAX 8
#define BYTES_MAX 64

static void name_code(struct binary *binary, prof_profile *profile, uint64_t first_byte)
{
    const struct range_map *functions = &binary_symbols(binary)->sized;
    struct buffer folded = {0};
    for (size_t i = 0; i < functions->count && i < FUNCTIONS_MAX; i++) {
        for (uint64_t byte = first_byte; byte < BYTES_MAX; byte += 8) {
            struct source_location location;
            binary_locate(binary, functions->ranges[i].start + byte, &location);
            for (size_t frame = 0; frame < location.count; frame++)
                if (!location.frames[frame].function.name || !location.frames[frame].function.file)
                    abort();
        }
        identical_code_add(&folded, profile, 0, binary, functions->ranges[i].start);
    }
    buffer_free(&folded);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct buffer bytes = {0}; /* libelf may write to it */
    buffer_append(&bytes, data, size);
    struct elf_file file = {0};
    if (size > 0 && elf_file_from_memory(&file, bytes.data, size) == 0) {
        struct binary *binary = binary_from_debug_file("program", "", &file, NULL);
        prof_profile *profile = profile_create();
        name_code(binary, profile, 0);
        if (binary->debug_info)
            debug_info_release(binary->debug_info);
        name_code(binary, profile, 4);
        prof_profile_free(profile);
        binary_close(binary);
    }
    buffer_free(&bytes);
    return 0;
}
