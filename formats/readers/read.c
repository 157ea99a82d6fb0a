/* formats_read: tells a file's format by what it holds, since names and pipes say little. */
#include "base/array.h"
#include "formats/format.h"
#include "formats/pprof/pprof.h"
#include "formats/readers/readers.h"

static const struct reader {
    bool (*recognises)(const void *bytes, size_t size);
    prof_status (*read)(const void *bytes, size_t size, const char *name, prof_profile **profile);
} readers[] = {
    {page_recognises, page_read},
    {callgrind_recognises, callgrind_read},
    {perf_script_recognises, perf_script_read},
};

static prof_status refuse_own_format(const void *bytes, size_t size, const char *name)
{
    for (const struct format *format = formats; format < formats + FORMAT_COUNT; format++)
        if (format->recognises_unreadable && format->recognises_unreadable(bytes, size))
            return fail(PROF_ERR_INVALID,
                        "%s is in the %s format, which can't be read back. Record with format=%s,pprof (or "
                        "PROF_FORMAT=%s,pprof) to keep a readable copy beside it",
                        name, format->name, format->name, format->name);
    return PROF_OK;
}

static prof_status read_unpacked(const void *bytes, size_t size, size_t file_size, const char *name,
                                 prof_profile **profile)
{
    if (size == 0)
        return fail(PROF_ERR_INVALID, "%s is empty. Whatever wrote it recorded nothing, or failed", name);
    prof_status status = refuse_own_format(bytes, size, name);
    if (status == PROF_OK)
        status = refuse_known_format(bytes, size, name);
    if (status != PROF_OK)
        return status;
    if (pprof_recognises(bytes, size))
        return pprof_read_unpacked(bytes, size, file_size, name, profile);
    for (const struct reader *reader = readers; reader < readers + ARRAY_LENGTH(readers); reader++)
        if (reader->recognises(bytes, size))
            return reader->read(bytes, size, name, profile);
    return folded_read(bytes, size, name, profile);
}

prof_status formats_read(const void *bytes, size_t size, const char *name, prof_profile **profile)
{
    return unpack_and_read(read_unpacked, bytes, size, name, profile);
}
