/*
 * Fuzzes the reader of the counts that callgrind makes of a benchmark.
 *
 * Seeds: tests/fuzz/callgrind_counts.seed
 */
#include <stdlib.h>
#include <string.h>

#include "testing/bench/callgrind.h"

int LLVMFuzzerTestOneInput(const char *data, size_t size)
{
    char *text = strndup(data, size);
    prof_profile *profile = profile_create();
    if (!text || !profile || callgrind_parse(text, profile) != PROF_OK)
        abort();
    prof_profile_free(profile);
    free(text);
    return 0;
}
