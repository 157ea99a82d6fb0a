/* Looking things up in the tables of a pprof file. An entry joins the profile when it is first asked for. */
#pragma once
#include "formats/pprof/schema.h"
#include "formats/pprof/wire.h"
#include "model/profile.h"
#include "model/table.h"

struct entry {
    struct span bytes;
    uint32_t made;       /* its module, or where its frames start; 0 until asked for */
    uint32_t line_count; /* of a location */
};

struct entries {
    struct entry *items;
    size_t count, capacity;
    struct table ids; /* in the same order, for the tables that have ids */
};

struct decoder {
    struct source source;
    struct span whole;
    prof_profile *profile;
    bool ours;
    bool has_unnamed_code;
    uint64_t numbers[PROFILE_FIELDS];
    struct entries tables[PROFILE_FIELDS]; /* by field; the samples and comments are not kept */
    uint32_t *frames;
    size_t frame_count, frame_capacity;
    uint64_t text_allowance;
    struct buffer text;
};

/* Finds the tables in `decoder->whole`. A failure, here as below, is kept in `decoder->source`. */
void decoder_index(struct decoder *decoder);
void decoder_close(struct decoder *decoder);

/* A copy of a string, which lasts until the next call. `place` is where the file refers to it. */
char *decoder_scratch_string(struct decoder *decoder, uint64_t index, const uint8_t *place);

/* The same as one of the profile's strings. */
const char *decoder_string(struct decoder *decoder, uint64_t index, const uint8_t *place);

/* NULL on failure. */
struct entry *decoder_location(struct decoder *decoder, uint64_t id, const uint8_t *place);

/* Its `line_count` frames, innermost first, until the next call. NULL on failure. */
const uint32_t *decoder_frames(struct decoder *decoder, struct entry *location);

/* Adds even those that no stack uses. Returns the path of the first, which is the program. */
const char *decoder_add_modules(struct decoder *decoder);
