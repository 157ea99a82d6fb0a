#include "symbols/mini_debug_info.h"

#include <errno.h>
#include <lzma.h>

#define UNPACKED_SIZE_MAX ((size_t)256 << 20)
#define DECODER_MEMORY_MAX ((uint64_t)128 << 20) /* xz -9 needs half of it */
#define STEP_SIZE ((size_t)64 << 10)

static int unpack(const uint8_t *packed, size_t size, struct buffer *out)
{
    lzma_stream stream = LZMA_STREAM_INIT;
    lzma_ret result = lzma_stream_decoder(&stream, DECODER_MEMORY_MAX, 0);
    stream.next_in = packed;
    stream.avail_in = size;
    while (result == LZMA_OK && out->size < UNPACKED_SIZE_MAX) {
        stream.next_out = (uint8_t *)buffer_reserve(out, STEP_SIZE);
        stream.avail_out = STEP_SIZE;
        result = stream.next_out ? lzma_code(&stream, LZMA_FINISH) : LZMA_MEM_ERROR;
        if (result != LZMA_MEM_ERROR)
            buffer_commit(out, STEP_SIZE - stream.avail_out);
    }
    lzma_end(&stream);
    return result == LZMA_STREAM_END ? 0 : result == LZMA_MEM_ERROR ? ENOMEM : ENOEXEC;
}

int mini_debug_info_open(const struct elf_file *file, struct buffer *bytes, struct elf_file *mini)
{
    GElf_Shdr header;
    if (!elf_file_section_named(file, ".gnu_debugdata", &header))
        return ENOENT;
    const uint8_t *packed = elf_file_bytes(file, header.sh_offset, header.sh_size);
    int error = packed ? unpack(packed, header.sh_size, bytes) : ENOEXEC;
    return error ? error : elf_file_from_memory(mini, bytes->data, bytes->size);
}
