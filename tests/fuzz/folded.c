/*
 * Fuzzes the reader of folded stacks.
 * Seeds: tests/pprof/samples/windows.folded tests/pprof/samples/gperftools.collapsed
 */
#include "formats/readers/readers.h"
#include "tests/fuzz/round_trip.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    prof_profile *profile;
    if (folded_read(data, size, "input", &profile) == PROF_OK)
        require_round_trip(profile);
    return 0;
}
