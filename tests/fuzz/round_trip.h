/* What the fuzzers of the profile readers do with an input that was accepted. */
#pragma once
#include <stdlib.h>

#include "formats/format.h"
#include "formats/pprof/pprof.h"
#include "formats/text/text.h"
#include "model/metric.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static inline void require_writing(const prof_profile *profile)
{
    struct buffer bytes = {0};
    for (size_t i = 0; i < FORMAT_COUNT; i++) {
        bool has_enough = !formats[i].needs_timeline || profile->timeline.is_recorded;
        if (has_enough && formats[i].write != pprof_write && formats[i].write(profile, &bytes) != PROF_OK)
            abort();
    }
    struct diff diff;
    if (diff_build(profile, profile, NULL, &diff) == PROF_OK) {
        if (text_diff(&diff, &(struct text_options){.all = true}, &bytes) != PROF_OK)
            abort();
        diff_free(&diff);
    }
    buffer_free(&bytes);
}

/* Whatever is read can be written in every format, and from pprof reads again with the same sums. Frees the profile. */
static inline void require_round_trip(prof_profile *profile)
{
    require_writing(profile);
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
