#include "formats/pprof/gzip.h"

#include <endian.h>
#include <string.h>

#define ZLIB_CONST
#include <zlib.h>

#include "imports/libraries.h"

#define GZIP_WINDOW_BITS (MAX_WBITS + 16)
#define MEMORY_LEVEL 8
#define CHUNK_SIZE (256u * 1024)

/* The profiled program waits for this, and zlib's default level takes several times as long to save little. */
#define COMPRESSION_LEVEL 2

bool gzip_recognises(const uint8_t *data, size_t size)
{
    return size >= 2 && data[0] == 0x1f && data[1] == 0x8b;
}

/* Offers zlib the next piece of the input, and room at the end of `out`. */
static bool refill(z_stream *stream, const uint8_t *end, struct buffer *out)
{
    size_t left = (size_t)(end - stream->next_in);
    stream->avail_in = left < CHUNK_SIZE ? (uInt)left : CHUNK_SIZE;
    stream->next_out = (Bytef *)buffer_reserve(out, CHUNK_SIZE);
    stream->avail_out = CHUNK_SIZE;
    return stream->next_out != NULL;
}

prof_status gzip_pack(const void *data, size_t size, struct buffer *out)
{
    prof_status status = libraries_load();
    if (status != PROF_OK)
        return status;
    z_stream stream = {.next_in = data};
    const uint8_t *end = stream.next_in + size;
    if (deflateInit2(&stream, COMPRESSION_LEVEL, Z_DEFLATED, GZIP_WINDOW_BITS, MEMORY_LEVEL, Z_DEFAULT_STRATEGY))
        return fail_no_memory();
    int result = Z_OK;
    while (result == Z_OK && refill(&stream, end, out)) {
        result = deflate(&stream, stream.next_in + stream.avail_in == end ? Z_FINISH : Z_NO_FLUSH);
        buffer_commit(out, CHUNK_SIZE - stream.avail_out);
    }
    deflateEnd(&stream);
    return result == Z_STREAM_END ? PROF_OK : fail_no_memory();
}

/* The last four bytes of a whole file. Those of a damaged one can say anything. */
static size_t declared_size(const uint8_t *data, size_t size)
{
    uint32_t declared = 0;
    if (size >= sizeof declared)
        memcpy(&declared, data + size - sizeof declared, sizeof declared);
    return le32toh(declared);
}

static prof_status fail_to_inflate(const z_stream *stream, int result, ptrdiff_t place)
{
    if (result == Z_MEM_ERROR)
        return fail_no_memory();
    if (result == Z_BUF_ERROR)
        return fail(PROF_ERR_INVALID, "byte %td: the gzip data ends early; the file is cut short", place);
    return fail(PROF_ERR_INVALID, "byte %td: the gzip data is damaged (%s)", place, stream->msg ? stream->msg : "?");
}

static prof_status inflate_members(z_stream *stream, const uint8_t *data, size_t size, size_t limit, struct buffer *out)
{
    /* Such a file is too large or damaged. Finding out which takes no memory. */
    bool doomed = declared_size(data, size) > limit;
    size_t total = 0;
    while (refill(stream, data + size, out)) {
        int result = inflate(stream, Z_NO_FLUSH);
        total += CHUNK_SIZE - stream->avail_out;
        buffer_commit(out, doomed ? 0 : CHUNK_SIZE - stream->avail_out);
        if (total > limit)
            return fail(PROF_ERR_INVALID, "byte %td: it unpacks to more than the limit of %zu MiB",
                        stream->next_in - data, limit >> 20);
        if (result == Z_STREAM_END && stream->next_in == data + size)
            return PROF_OK;
        if (result == Z_STREAM_END)
            result = inflateReset(stream);
        if (result != Z_OK)
            return fail_to_inflate(stream, result, stream->next_in - data);
    }
    return fail_no_memory();
}

prof_status gzip_unpack(const uint8_t *data, size_t size, size_t limit, struct buffer *out)
{
    prof_status status = libraries_load();
    if (status != PROF_OK)
        return status;
    z_stream stream = {.next_in = data};
    if (inflateInit2(&stream, GZIP_WINDOW_BITS) != Z_OK)
        return fail_no_memory();
    status = inflate_members(&stream, data, size, limit, out);
    inflateEnd(&stream);
    return status;
}
