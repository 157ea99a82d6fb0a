/*
 * Fuzzes the reader of our page, and the choice of a reader for any other bytes.
 * Seeds: tests/fuzz/page.seed tests/pprof/samples/go-heap-delta.pb.gz
 */
#include "tests/fuzz/round_trip.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    prof_profile *profile;
    if (formats_read(data, size, "input", &profile) == PROF_OK)
        require_round_trip(profile);
    return 0;
}
