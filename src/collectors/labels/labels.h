/* The labels collector times each label's blocks. The other collectors read this_thread.labels for themselves. */
#pragma once
#include <stdint.h>

#include "runtime/rcu.h"

struct labels_recording;

/*
 * Label sets are created inside a read of this pointer. Its target is the recording that was resumed last, or NULL
 * between passes.
 */
extern struct rcu_ptr labels_rcu;

void labels_note_overflow(struct labels_recording *recording);
void labels_note_no_memory(struct labels_recording *recording);

/* Whether its blocks are shown to the sampler: see open_blocks.h. */
bool labels_are_watched(const struct labels_recording *recording);

/* For a block of the label `single`, inside the set `labels`, that ends now. */
void labels_add_block(struct labels_recording *recording, uint32_t single, uint32_t labels, uint64_t start,
                      uint64_t ticks);

/* In blocks.c, for the session. The second keeps the labels of the blocks that are open: see labels_recycle. */
void blocks_prepare(void);
void blocks_keep_labels(void);
