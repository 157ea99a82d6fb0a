/* The head of a stub, which records the call. The moved instruction and the jump back follow it. */
#pragma once
#include "collectors/probes/site.h"

enum stub_form {
    STUB_COUNTS, /* it counts an untimed call along a known edge by itself, and calls probe_enter for any other */
    STUB_CALLS,
    STUB_KEEPS_FLAGS,
};

size_t stub_head_size(enum stub_form form);

/* Where in the head a probe's jump leads. */
size_t stub_entry_offset(enum stub_form form);

void stub_write_head(enum stub_form form, site_word word, uint8_t *head);
