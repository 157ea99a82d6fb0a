/* As much of the protocol buffer encoding as pprof needs. */
#pragma once
#include "base/buffer.h"

void wire_put_varint(struct buffer *out, uint64_t value);

/* A zero is left out, since a missing field reads as zero. */
void wire_put_number(struct buffer *out, unsigned field, uint64_t value);
void wire_put_bytes(struct buffer *out, unsigned field, const void *data, size_t size);

/* Moves `message` into `out`, and leaves it empty for the next. */
void wire_put_message(struct buffer *out, unsigned field, struct buffer *message);

/* A message that holds only numbers: `numbers` is indexed by field, and has at most 16 items. */
void wire_put_numbers(struct buffer *out, unsigned field, const uint64_t *numbers, unsigned count);

struct span {
    const uint8_t *at;
    const uint8_t *end;
};

/* What is being read. The first error is kept and ends every loop, so a reader checks `status` once, at the end. */
struct source {
    const uint8_t *start;
    bool unpacked; /* places count in what came out of the gzip */
    prof_status status;
};

struct field {
    uint64_t number;
    uint64_t value;    /* 0 unless it is a varint */
    struct span bytes; /* of a varint too, so that repeated numbers read alike whether packed or not */
    bool delimited;
};

void source_fail(struct source *source, const uint8_t *place, const char *format, ...) PRINTF_LIKE(3);
void source_fail_no_memory(struct source *source);

/* Each takes one item off the front of `rest`. False at its end, or after a fault. */
bool wire_next_varint(struct source *source, struct span *rest, uint64_t *value);
bool wire_next_field(struct source *source, struct span *rest, struct field *field);

/* Fills `numbers`, indexed by field, with the message's varints. */
void wire_get_numbers(struct source *source, struct span message, uint64_t *numbers, unsigned count);
