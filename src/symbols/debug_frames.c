#include "symbols/debug_frames.h"

#include "base/text.h"
#include "symbols/file_search.h"
#include "symbols/loaded.h"
#include "unwind/debug_frame.h"

/* A byte for each module number. */
static struct buffer was_tried;

bool debug_frames_install(uint32_t module, const struct elf_file *file)
{
    GElf_Shdr header;
    GElf_Chdr packed;
    Elf_Scn *section = file->elf ? elf_file_section_named(file, ".debug_frame", &header) : NULL;
    if (!section)
        return false;
    if ((header.sh_flags & SHF_COMPRESSED) &&
        (!gelf_getchdr(section, &packed) || packed.ch_size > DEBUG_FRAME_BYTES_MAX || elf_compress(section, 0, 0) < 0))
        return false;
    Elf_Data *data = elf_getdata(section, NULL);
    if (data && data->d_buf)
        debug_frame_install(module, data->d_buf, data->d_size);
    return true;
}

static void load(uint32_t module)
{
    struct elf_file file = {0};
    struct elf_file debug_file = {0};
    struct buffer path = {0};
    search_module_file(module, &file, &path);
    if (!debug_frames_install(module, &file) && search_debug_file(module, buffer_text(&path), &file, &debug_file) == 0)
        debug_frames_install(module, &debug_file);
    elf_file_close(&debug_file);
    elf_file_close(&file);
    buffer_free(&path);
}

struct need {
    uint32_t module;
    bool is_needed;
};

/* Distributions build with .eh_frame, and opening all their libraries would slow the first session's start. */
static void judge_need(const struct dl_phdr_info *info, void *argument)
{
    struct need *need = argument;
    need->is_needed = !path_is_packaged(info->dlpi_name) || debug_frame_is_needed(need->module, info->dlpi_addr);
}

static bool is_first_try(uint32_t module)
{
    while (was_tried.size <= module && !was_tried.failed)
        buffer_append_char(&was_tried, false);
    if (was_tried.failed || was_tried.data[module])
        return false;
    was_tried.data[module] = true;
    return true;
}

void debug_frames_load(void)
{
    struct buffer modules = {0};
    loaded_list(&modules);
    for (size_t i = 0; i < modules.size / sizeof(uint32_t); i++) {
        struct need need = {((const uint32_t *)(const void *)modules.data)[i], false};
        if (is_first_try(need.module) && debug_frame_is_usable(need.module) &&
            loaded_visit(need.module, judge_need, &need) && need.is_needed)
            load(need.module);
    }
    buffer_free(&modules);
}
