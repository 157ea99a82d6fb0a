/* pprof: gzipped protocol buffers that hold the whole model. docs/pprof.md describes the files. */
#pragma once
#include "base/buffer.h"
#include "model/profile.h"

/* Who the bytes are for. The services get no durations, which they would not show. */
enum pprof_dialect {
    PPROF_FILE,
    PPROF_PYROSCOPE, /* label keys of letters, digits and '_'; no thread ids; at most 1,000 frames */
    PPROF_DATADOG,   /* its own names for sample types and threads */
};

struct pprof_options {
    enum pprof_dialect dialect;
    uint32_t metrics; /* a bit for each index into the profile's metrics; 0 is all */
    bool leaves_out_timeline;
};

/* Appends a whole file to `out`. `unpacked_size`, which may be NULL, receives its size before compression. */
prof_status pprof_encode(const prof_profile *profile, struct pprof_options options, struct buffer *out,
                         size_t *unpacked_size);

prof_status pprof_write(const prof_profile *profile, struct buffer *out);

/* A label's key as Pyroscope takes it: [A-Za-z_][A-Za-z0-9_]*, and not with the two underscores that it keeps for
 * itself. */
void pprof_append_pyroscope_key(struct buffer *out, const char *key);

/* Gzip, bare protocol buffers, and the older files of gperftools. */
bool pprof_recognises(const void *bytes, size_t size);

/* `name` is for errors. `*profile` is NULL on failure. */
prof_status pprof_read(const void *bytes, size_t size, const char *name, prof_profile **profile);

/* The same for what the caller has unpacked from a file of `file_size` bytes. */
prof_status pprof_read_unpacked(const void *bytes, size_t size, size_t file_size, const char *name,
                                prof_profile **profile);

/* Gives `read` the bytes, unpacked if they are gzip. */
typedef prof_status unpacked_reader(const void *bytes, size_t size, size_t file_size, const char *name,
                                    prof_profile **profile);
prof_status unpack_and_read(unpacked_reader *read, const void *bytes, size_t size, const char *name,
                            prof_profile **profile);

/* A server indexes each value of a label, and the addresses of locks would be without end. */
bool pprof_uploads_label(struct label label);
