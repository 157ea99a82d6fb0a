/*
 * describe FILE: for each hexadecimal address on standard input, prints what the sink makes of it in that ELF file.
 * It stands in for the registry of modules, so that a file need not be loaded, or be for this CPU.
 */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/buffer.h"
#include "bench/peak.h"
#include "model/profile.h"
#include "symbols/debug_frames.h"
#include "symbols/elf_file.h"
#include "symbols/symbols.h"
#include "unwind/modules.h"

#define THE_MODULE 1

static struct code_module the_module = {.first_seen_unix_ns = UINT64_MAX};

code_id code_at(uintptr_t address)
{
    return code_address(address);
}

/* Nothing is walked here, and the real one would link the module registry that this file replaces. */
void debug_frames_load(void)
{
}

const struct code_module *module_by_number(uint32_t number)
{
    return number == THE_MODULE ? &the_module : NULL;
}

static void print_frames(const prof_profile *profile, const char *kind, uint64_t address, raw_node node)
{
    for (; node != ROOT_NODE; node = profile->nodes[node].parent) {
        const struct frame *frame = &profile->frames[profile->nodes[node].frame];
        const struct function *function = &profile->functions[frame->function];
        printf("%s\t%" PRIx64 "\t%s\t%s\t%u\t%u\t%d\n", kind, address, function->name, function->file, function->line,
               frame->line, frame->inlined);
    }
}

int main(int argc, char **argv)
{
    struct elf_file file = {0};
    if (argc != 2 || elf_file_open(&file, argv[1]) != 0)
        return 2;
    the_module.path = argv[1];
    the_module.build_id_size = file.build_id_size;
    memcpy(the_module.build_id, file.build_id, file.build_id_size);
    elf_file_close(&file);

    prof_profile *profile = profile_create();
    struct raw_sink *sink;
    if (!profile || symbols_open_sink(profile, &sink) != PROF_OK)
        return 1;
    struct buffer addresses = {0};
    for (uint64_t address; scanf("%" SCNx64, &address) == 1;) {
        buffer_append(&addresses, &address, sizeof address);
        sink->expect(sink, &(code_id){CODE_ID(THE_MODULE, address)}, 1);
    }
    for (size_t i = 0; i < addresses.size / sizeof(uint64_t); i++) {
        uint64_t address = ((const uint64_t *)(const void *)addresses.data)[i];
        raw_node node = sink->instruction(sink, RAW_ROOT, CODE_ID(THE_MODULE, address));
        sink->add(sink, node, (struct raw_context){0}, PROF_METRIC_TIME, 1);
        print_frames(profile, "instruction", address, node);
        print_frames(profile, "function", address, sink->function(sink, RAW_ROOT, CODE_ID(THE_MODULE, address)));
    }
    prof_status status = symbols_close_sink(sink);
    for (size_t i = 0; i < profile->note_count; i++)
        printf("note\t0\t%s\t\n", profile->notes[i]);
    printf("peak\t0\t\t\t%ld\n", peak_kib());
    buffer_free(&addresses);
    prof_profile_free(profile);
    return status != PROF_OK;
}
