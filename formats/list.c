#include "formats/list.h"

#include <stdlib.h>
#include <string.h>

#include "base/words.h"

static prof_status add_format(struct format_list *list, struct word word)
{
    char *name = strndup(word.start, word.length);
    if (!name)
        return fail_no_memory();
    const struct format *format;
    prof_status status = formats_find(name, &format);
    free(name);
    if (status != PROF_OK)
        return status;
    for (size_t index = 0; index < list->count; index++)
        if (list->items[index] == format)
            return PROF_OK;
    list->items[list->count++] = format;
    return PROF_OK;
}

prof_status format_list_parse(const char *text, struct format_list *list)
{
    list->count = 0;
    prof_status status = PROF_OK;
    while (text && status == PROF_OK)
        status = add_format(list, word_next(&text));
    return status;
}
