/*
 * Any bytes as an entry of the upload spool: they are read or refused, and cutting off a request leaves the others.
 * Seeds: tests/fuzz/spool_entry.seed
 */
#include "exporters/upload/spool_entry.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct spool_entry entry, rest;
    if (spool_entry_decode(data, size, &entry) == PROF_OK && entry.upload.count > 0) {
        spool_entry_decode(data, entry.starts[entry.upload.count - 1], &rest);
        if (rest.upload.count != entry.upload.count - 1)
            abort();
        spool_entry_free(&rest);
    }
    spool_entry_free(&entry);
    return 0;
}
