/* The tables that a pprof file's samples refer to. An entry is written when it is first asked for. */
#pragma once
#include "base/buffer.h"
#include "model/nodes.h"
#include "model/table.h"

/* Running out of memory marks `entries` as failed. */
struct encoder {
    const prof_profile *profile;
    struct buffer entries;
    struct buffer string_table;
    struct buffer message, text; /* scratch */
    struct pool *texts;
    struct table strings, links;
    uint32_t *plain_locations; /* by frame; 0 until written */
    bool *written_functions;
    bool keeps_addresses; /* set it after opening */
    struct address_use {
        bool has_addresses, lacks_names;
    } * modules;
};

/* Close it even if this fails. */
prof_status encoder_open(struct encoder *encoder, const prof_profile *profile);
void encoder_close(struct encoder *encoder);

/* The index in the string table of a string that outlives the encoder. */
uint32_t encoder_string(struct encoder *encoder, const char *text);

/* Empties `encoder->text`, and returns a copy of it that lasts. */
const char *encoder_take_text(struct encoder *encoder);

/* Appends the ids of the stack's locations, innermost first. */
void encoder_put_stack(struct encoder *encoder, const struct whole_stack *stack, struct buffer *ids);

/* Appends all the tables to `out`. */
prof_status encoder_finish(struct encoder *encoder, struct buffer *out);
