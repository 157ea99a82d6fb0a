#include <string.h>
#include <strings.h>

#include "base/base64.h"
#include "base/text.h"
#include "formats/html/stored.h"
#include "formats/pprof/pprof.h"
#include "formats/readers/readers.h"
#include "formats/readers/text_file.h"

bool page_recognises(const void *bytes, size_t size)
{
    static const char doctype[] = "<!doctype html";
    struct word text = {bytes, size};
    take_prefix(&text, BYTE_ORDER_MARK);
    text = word_trimmed(text.start, text.length);
    return text.length >= strlen(doctype) && strncasecmp(text.start, doctype, strlen(doctype)) == 0;
}

static const char *find_after(const char *text, size_t size, const char *part)
{
    const char *found = memmem(text, size, part, strlen(part));
    return found ? found + strlen(part) : NULL;
}

static prof_status fail_without_copy(const char *page, size_t size, const char *name)
{
    if (!find_after(page, size, "<script id=\"profile\""))
        return fail(PROF_ERR_INVALID,
                    "%s is a web page, but not a whole one of libprof's. Give the profile that it was "
                    "made from",
                    name);
    return fail(PROF_ERR_INVALID,
                "%s is a page without the copy of its profile that prof reads, as when it is from an earlier libprof "
                "or is cut short. Give the pprof file that it was made from, or record it again",
                name);
}

prof_status page_read(const void *bytes, size_t size, const char *name, prof_profile **profile)
{
    *profile = NULL;
    const char *page = bytes, *start = find_after(page, size, STORED_PROFILE_TAG);
    if (!start)
        return fail_without_copy(page, size, name);
    const char *end = memchr(start, '<', (size_t)(page + size - start));
    if (end == start)
        return fail(PROF_ERR_INVALID,
                    "%s is the page of a diff, which holds neither profile whole. Give the profiles "
                    "that were compared, or their own pages",
                    name);
    struct buffer file = {0};
    prof_status status = PROF_OK;
    if (!end || !buffer_append_from_base64(&file, start, (size_t)(end - start)))
        status = fail(PROF_ERR_INVALID, "%s: the profile in the page is %s", name, end ? "damaged" : "cut short");
    if (status == PROF_OK)
        status = buffer_status(&file);
    if (status == PROF_OK)
        status = pprof_read(buffer_text(&file), file.size, name, profile);
    buffer_free(&file);
    return status;
}
