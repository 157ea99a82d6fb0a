/* The frames that stand for each piece of code in one profile. Each piece is looked up once. */
#pragma once
#include "base/buffer.h"
#include "base/hash.h"
#include "model/profile.h"
#include "runtime/code.h"
#include "symbols/jit_names.h"
#include "symbols/remapped_code.h"

/* Start from {.profile = profile}. */
struct frame_table {
    prof_profile *profile;
    struct binary **binaries; /* by module, if the code is another process's; else NULL */
    struct code_frames *instructions;
    struct code_frames *entries;
    struct buffer identical_code;
    struct jit_names jit_names;
    struct remapped_code remapped_code;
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

/* The node that the frames lead to from `node`. `code` may be NULL. */
uint32_t frames_descend(prof_profile *profile, uint32_t node, const struct code_frames *code);

/* Once the profile has its values, says where its names fall short. False if memory has run out at any time. */
bool frame_table_add_notes(struct frame_table *table);

void frame_table_free(struct frame_table *table);
