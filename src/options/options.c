#include "options/options.h"

#include <string.h>

#include "options/value.h"

/* Past this, the size is surely not a size. */
#define LARGEST_SIZE 4096

static prof_status check_size(const prof_options *options)
{
    /* Every field is of 4 or 8 bytes, and the struct is padded to 8. */
    if (options->size < sizeof options->size || options->size > LARGEST_SIZE || options->size % sizeof(uint64_t) != 0)
        return fail(PROF_ERR_INVALID, "The options have a size of %zu: make them with PROF_OPTIONS(...)",
                    options->size);
    return PROF_OK;
}

prof_status options_read(const prof_options *given, prof_options *options)
{
    if (given && given->size == sizeof *options) {
        *options = *given;
        return PROF_OK;
    }
    *options = (prof_options){0};
    prof_status status = given ? check_size(given) : PROF_OK;
    if (!given || status != PROF_OK)
        return status;
    memcpy(options, given, given->size < sizeof *options ? given->size : sizeof *options);
    for (size_t offset = sizeof *options; offset < given->size; offset++)
        if (((const char *)given)[offset] != 0)
            return fail(PROF_ERR_INVALID, "The options set a field that libprof " PROF_VERSION " does not have: the "
                                          "program was built for a newer release");
    return PROF_OK;
}

prof_status options_set(prof_options *options, const char *key, const char *text)
{
    if (!options || !key || !text)
        return fail(PROF_ERR_INVALID, "prof_options_set needs options, a key and a value, and one of them is NULL");
    const struct option_row *option;
    prof_status status = check_size(options);
    if (status != PROF_OK || (status = option_find(key, &option)) != PROF_OK)
        return status;
    if (option->group == GROUP_APP)
        return fail(PROF_ERR_INVALID,
                    "The option %s is only for app-wide profiles: set it in the config file, or as %s", option->key,
                    option->variable);
    if (option->offset >= options->size)
        return fail(PROF_ERR_INVALID, "These options are too short to hold %s: build with a newer prof.h", option->key);
    struct option_value value;
    status = value_parse(option, text, &value);
    if (status == PROF_OK)
        value_store(options, option, value);
    return status;
}
