#include "symbols/zlib_section.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* A checkpoint takes 40 KiB, and unpacking from one to the next takes a few milliseconds. */
#define CHECKPOINT_SPACING ((size_t)1 << 20)

/* The names of one unit lie together, so a string's neighbours are likely to be wanted next. */
#define STRING_NEIGHBOURHOOD ((size_t)32 << 10)

#define ZLIB_HEADER_SIZE 2

enum page_state {
    PAGE_ABSENT,
    PAGE_LOADED,
    PAGE_PINNED,
};

static size_t least(size_t a, size_t b)
{
    return a < b ? a : b;
}

static size_t page_size(void)
{
    return (size_t)getpagesize();
}

static size_t pages_for(size_t size)
{
    return (size + page_size() - 1) / page_size();
}

static bool succeeded(struct zlib_section *section, int result)
{
    if (result == Z_MEM_ERROR)
        errno = ENOMEM;
    else if (result != Z_OK)
        section->is_damaged = true;
    return result == Z_OK;
}

/* As raw deflate data: the checksum comes at the end, which most readers never reach. */
static bool start(struct zlib_section *section)
{
    if (!section->page_states)
        section->page_states = calloc(pages_for(section->size), 1);
    if (!section->checkpoints)
        section->checkpoints = calloc(section->size / CHECKPOINT_SPACING + 1, sizeof *section->checkpoints);
    if (!section->page_states || !section->checkpoints)
        return succeeded(section, Z_MEM_ERROR);
    if (section->checkpoint_count)
        return true;
    section->checkpoints[0].next_in = (uint8_t *)section->packed + least(ZLIB_HEADER_SIZE, section->packed_size);
    section->checkpoint_count = succeeded(section, inflateInit2(&section->checkpoints[0], -MAX_WBITS));
    return section->checkpoint_count;
}

/* Unpacks the next `size` bytes. */
static bool advance(struct zlib_section *section, uint8_t *out, size_t size)
{
    z_stream *stream = &section->stream;
    while (size > 0) {
        size_t step = least(size, CHECKPOINT_SPACING - stream->total_out % CHECKPOINT_SPACING);
        stream->avail_in = (uInt)least((size_t)(section->packed + section->packed_size - stream->next_in), UINT_MAX);
        stream->next_out = out;
        stream->avail_out = (uInt)step;
        int result = inflate(stream, Z_NO_FLUSH);
        if (stream->avail_out > 0 || result == Z_MEM_ERROR)
            return succeeded(section, result == Z_MEM_ERROR ? result : Z_DATA_ERROR);
        out += step;
        size -= step;
        if (stream->total_out % CHECKPOINT_SPACING == 0)
            elf_file_drop_pages(section->file);
        if (stream->total_out == section->checkpoint_count * CHECKPOINT_SPACING) {
            if (!succeeded(section, inflateCopy(&section->checkpoints[section->checkpoint_count], stream)))
                return false;
            section->checkpoint_count++;
        }
    }
    return true;
}

static bool seek(struct zlib_section *section, size_t offset)
{
    z_stream *stream = &section->stream;
    size_t nearest = least(offset / CHECKPOINT_SPACING, section->checkpoint_count - 1);
    if (!stream->state || stream->total_out > offset || stream->total_out < nearest * CHECKPOINT_SPACING) {
        if (section->checkpoint_count > 1)
            elf_file_drop_pages(section->file);
        inflateEnd(stream);
        if (!succeeded(section, inflateCopy(stream, &section->checkpoints[nearest])))
            return false;
    }
    uint8_t skipped[64 << 10];
    while (stream->total_out < offset)
        if (!advance(section, skipped, least(sizeof skipped, offset - stream->total_out)))
            return false;
    return true;
}

static void load_pages(struct zlib_section *section, size_t offset, size_t size, enum page_state state)
{
    if (offset >= section->size || section->is_damaged || !start(section))
        return;
    uint8_t *states = section->page_states;
    size_t first = offset / page_size(), end = pages_for(offset + least(size, section->size - offset));
    for (const uint8_t *absent; (absent = memchr(states + first, PAGE_ABSENT, end - first));) {
        size_t from = (size_t)(absent - states), to = from;
        while (to < end && states[to] == PAGE_ABSENT)
            to++;
        size_t place = from * page_size();
        if (!seek(section, place) ||
            !advance(section, section->bytes + place, least(to * page_size(), section->size) - place)) {
            inflateEnd(&section->stream);
            return;
        }
        memset(states + from, PAGE_LOADED, to - from);
    }
    if (state == PAGE_PINNED)
        memset(states + first, PAGE_PINNED, end - first);
}

void zlib_section_load(struct zlib_section *section, size_t offset, size_t size)
{
    load_pages(section, offset, size, PAGE_LOADED);
}

void zlib_section_pin(struct zlib_section *section, size_t offset, size_t size)
{
    load_pages(section, offset, size, PAGE_PINNED);
}

void zlib_section_load_string(struct zlib_section *section, size_t offset)
{
    while (offset < section->size) {
        size_t first = offset - offset % STRING_NEIGHBOURHOOD, end = least(first + STRING_NEIGHBOURHOOD, section->size);
        zlib_section_load(section, first, end - first);
        if (memchr(section->bytes + offset, 0, end - offset))
            return;
        offset = end;
    }
}

void zlib_section_release(struct zlib_section *section)
{
    uint8_t *states = section->page_states;
    size_t count = states ? pages_for(section->size) : 0;
    for (size_t from = 0, to; from < count; from = to + 1) {
        for (to = from; to < count && states[to] != PAGE_PINNED; to++)
            states[to] = PAGE_ABSENT;
        if (to > from)
            madvise(section->bytes + from * page_size(), (to - from) * page_size(), MADV_DONTNEED);
    }
    inflateEnd(&section->stream);
}

void zlib_section_close(struct zlib_section *section)
{
    inflateEnd(&section->stream);
    for (size_t i = 0; i < section->checkpoint_count; i++)
        inflateEnd(&section->checkpoints[i]);
    free(section->checkpoints);
    free(section->page_states);
}
