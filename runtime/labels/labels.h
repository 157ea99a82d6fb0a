/* Sets of labels, each known by a number. A set is its parent's labels and one more, which wins on an equal key. */
#pragma once
#include <stdint.h>

#define LABELS_NONE 0u

struct label_set {
    uint32_t parent;
    const char *key;
    const char *value;
};

/* `labels` is not LABELS_NONE. The record lasts while any collector is open. */
const struct label_set *label_set_by_number(uint32_t labels);
