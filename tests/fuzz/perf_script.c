/*
 * Fuzzes the reader of what `perf script` prints.
 * Seeds: tests/formats/samples/inlined.perf tests/formats/samples/two-events.perf
 */
#include "formats/readers/readers.h"
#include "tests/fuzz/round_trip.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    prof_profile *profile;
    if (perf_script_read(data, size, "input", &profile) == PROF_OK)
        require_round_trip(profile);
    return 0;
}
