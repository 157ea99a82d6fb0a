/*
 * The timeline travels in fields of our own, which other readers skip. Events refer by number to stacks, which are
 * written as samples without values, and to names.
 */
#pragma once
#include "formats/pprof/decoder.h"
#include "formats/pprof/encoder.h"

/* Appends a Sample's locations and labels to `sample`. */
typedef void stack_writer(void *writer, struct sample stack, struct buffer *sample);

void timeline_put(struct encoder *encoder, stack_writer *put_stack, void *writer, struct buffer *out);

/* `stacks` are what the PROFILE_TIMELINE_STACK fields came to. A failure is kept in the decoder's source. */
void timeline_read(struct decoder *decoder, const struct sample *stacks, size_t stack_count);
