/*
 * Fuzzes the readers of pprof and gperftools files.
 * Seeds: tests/pprof/samples/[gl]*.gz tests/pprof/samples/gperftools.raw tests/pprof/samples/gperftools.unnamed
 */
#include "tests/fuzz/round_trip.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    prof_profile *profile;
    if (pprof_recognises(data, size) && pprof_read(data, size, "input", &profile) == PROF_OK)
        require_round_trip(profile);
    return 0;
}
