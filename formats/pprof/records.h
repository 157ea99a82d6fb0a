/*
 * What the model holds and pprof has no field for travels in comments, one record each:
 *
 *     #libprof KIND<tab>key=value<tab>key=value
 *
 * The model's strings hold no tab, so nothing is escaped. docs/pprof.md has the rules that keep old files readable.
 */
#pragma once
#include "base/buffer.h"
#include "model/profile.h"

#define RECORD_PREFIX "#libprof "
#define FORMAT_VERSION 1

/* Each appends one record. `checksum` is the sum of all the values in the file, modulo 2^64. */
void record_put_format(struct buffer *out);
void record_put_heading(struct buffer *out, const struct heading *heading, uint64_t checksum);
void record_put_metric(struct buffer *out, const struct metric *metric, const char *sample_type);
void record_put_durations(struct buffer *out, const prof_profile *profile, const struct durations *durations);
void record_put_probe(struct buffer *out, const prof_profile *profile, const struct probe *probe);
void record_put_process(struct buffer *out, size_t number, const struct profiled_process *process);
void record_put_note(struct buffer *out, enum note_topic topic, const char *note);

/* What a file's records say of one sample type. */
struct metric_record {
    const char *sample_type;
    const char *foreign_name; /* NULL if the sample type tells which metric it is */
    bool exact;
};

/* What has been read so far. Start from {0}. */
struct records {
    bool ours;
    size_t heading_count; /* several if pprof has merged files */
    size_t process_count;
    uint64_t checksum;
    uint64_t merged_buckets;
    struct metric_record metrics[MAX_METRICS];
    size_t metric_count;
};

/*
 * Both accept any comment, and modify it. The first refuses a newer format version, so pass every comment to it before
 * calling the second.
 */
prof_status record_check_format(struct records *records, char *comment);
prof_status record_read(struct records *records, char *comment, prof_profile *profile);
