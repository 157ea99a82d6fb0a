/* The frames that stand for each piece of code in one profile. Each piece is looked up once. */
#pragma once
#include "base/hash.h"
#include "model/profile.h"
#include "runtime/code.h"

/* Start from {.profile = profile}. */
struct frame_table {
    prof_profile *profile;
    struct code_frames *instructions;
    struct code_frames *entries;
    bool failed; /* memory ran out */
};

struct code_frames {
    code_id code;
    UT_hash_handle hh;
    bool continues_caller; /* see struct source_location */
    uint32_t count;
    uint32_t frames[]; /* outermost first */
};

/* Each is NULL if memory runs out. A function's entry gives one frame, without a line. */
const struct code_frames *frames_of_instruction(struct frame_table *table, code_id code);
const struct code_frames *frames_of_entry(struct frame_table *table, code_id entry);

void frame_table_free(struct frame_table *table);
