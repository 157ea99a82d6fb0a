/* The bytes of one entry of a spool: a protocol buffer, with its requests last, and the next to be sent at the end. */
#pragma once
#include "exporters/rotation.h"
#include "exporters/upload/upload.h"

struct spool_entry {
    uint64_t expires_unix_s;
    struct written_files files; /* the names, without a folder, of those to remove once all is sent */
    struct upload upload;       /* in the order of the bytes */
    size_t *starts;             /* where each request starts, so that cutting the bytes there leaves the others */
    size_t start_capacity;
};

/* Of `files`, which may be NULL, it stores the last step of each path. */
void spool_entry_encode(uint64_t expires_unix_s, const struct written_files *files, const struct upload *upload,
                        size_t first, struct buffer *out);

/* Free `entry` even on failure. */
prof_status spool_entry_decode(const void *bytes, size_t size, struct spool_entry *entry);
void spool_entry_free(struct spool_entry *entry);
