/*
 * Sets of labels, each known by a number. A set is its parent's labels and one more, whose key the parent lacks.
 * Nothing here takes a lock or allocates.
 */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#define LABELS_NONE 0u

/* Past a limit, a new value becomes LABEL_OVERFLOW; past that of keys, so does its key. Longer text is cut. */
#define MAX_LABEL_KEYS 64
#define MAX_VALUES_OF_KEY 1000
#define MAX_LABELS 4000       /* pairs of a key and a value */
#define MAX_NESTED_SETS 16000 /* combinations of two labels or more */
#define MAX_KEY_BYTES 63
#define MAX_VALUE_BYTES 255
#define LABEL_OVERFLOW "[overflow]"

/* A set of one label has a number under this. */
#define SINGLE_LABEL_NUMBERS 8192u

struct label_set {
    uint32_t parent;
    const char *key;
    const char *value;
};

/* `labels` is not LABELS_NONE. The record lasts until its number is recycled. */
const struct label_set *label_set_by_number(uint32_t labels);

/* The set of this one label. Sets `*overflowed` if a limit was in the way. */
uint32_t label_single(const char *key, const char *value, bool *overflowed);

/* Whether label_single would give this number. It is quicker, for a number that it gave before. */
bool label_is_single(uint32_t single, const char *key, const char *value);

/* `labels` with a single label added, in the place of any that has its key. */
uint32_t labels_with(uint32_t labels, uint32_t single, bool *overflowed);

/* A thread holds the set that it is working under. */
void labels_hold(uint32_t labels);
void labels_release(uint32_t labels);

/* For a record that is carried into the current period: see runtime/thread.h. */
void labels_keep(uint32_t labels);

/*
 * Frees the numbers that were neither held nor kept in the current period. Threads go on meanwhile: each finds, makes
 * and holds its sets inside one read of `readers`. `keep_others` keeps those that threads hold in a way of their own.
 */
struct rcu_ptr;
void labels_recycle(struct rcu_ptr *readers, void (*keep_others)(void));
