/*
 * Takes its first line as a symbol, and the rest as what a user typed to choose a function.
 * Seeds: tests/fuzz/names.*.seed
 */
#include <stdlib.h>
#include <string.h>

#include "model/lookup.h"
#include "symbols/names.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *symbol = strndup((const char *)data, size), *typed = symbol;
    strsep(&typed, "\n");
    struct buffer name = {0};
    append_function_name(&name, symbol, true);
    prof_profile *profile = profile_create();
    uint32_t function = profile_function(profile, (struct function){buffer_text(&name), "a.cpp", 1, 0});
    profile_function(profile, (struct function){"put(char)", "a.cpp", 2, 0});
    if (!profile_has_function(profile, profile->functions[function].name))
        abort();
    bool *chosen;
    profile_find_function(profile, typed ? typed : "put", &chosen);
    free(chosen);
    prof_profile_free(profile);
    buffer_free(&name);
    free(symbol);
    return 0;
}
