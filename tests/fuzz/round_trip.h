/* What the fuzzers of the profile readers do with an input that was accepted. */
#pragma once
#include <stdlib.h>

#include "formats/pprof/pprof.h"
#include "model/metric.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Whatever is read can be written as pprof, and then reads again with the same sums. Frees the profile. */
static inline void require_round_trip(prof_profile *profile)
{
    struct buffer bytes = {0};
    prof_profile *copy;
    if (pprof_write(profile, &bytes) != PROF_OK || pprof_read(bytes.data, bytes.size, "copy", &copy) != PROF_OK)
        abort();
    for (size_t i = 0; i < profile->metric_count; i++) {
        if (profile_sum(profile, i) != profile_sum(copy, i))
            abort();
    }
    prof_profile_free(copy);
    prof_profile_free(profile);
    buffer_free(&bytes);
}
