/*
 * Fuzzes the reader of callgrind's files, and the unfolding of their calls into stacks.
 * Seeds: tests/formats/samples/[pr]*grind
 */
#include "formats/readers/readers.h"
#include "tests/fuzz/round_trip.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    prof_profile *profile;
    if (callgrind_read(data, size, "input", &profile) == PROF_OK)
        require_round_trip(profile);
    return 0;
}
