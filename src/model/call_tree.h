/* The tree of stacks by function: calls from different lines of one caller are one node. */
#pragma once
#include "model/profile.h"

struct call_node {
    uint32_t parent;
    uint32_t function;
    uint32_t first_child; /* children are neighbours in the array, heaviest first */
    uint32_t child_count;
    uint64_t self, total; /* in the tree's metric */
};

#define PRUNED UINT32_MAX

/* Node 0 is the root. A parent's index is always lower than its child's. */
struct call_tree {
    struct call_node *nodes;
    size_t count;
    uint32_t *of_node; /* for each of the profile's nodes, its place here, or PRUNED */
};

/* Leaves out nodes whose total is under `min_total`; 0 keeps all. On failure there is nothing to free. */
prof_status call_tree_build(const prof_profile *profile, size_t metric, uint64_t min_total, struct call_tree *tree);
void call_tree_free(struct call_tree *tree);

/* Each call node's own cost, or total, in another metric. The caller frees it. NULL if memory runs out. */
uint64_t *call_tree_selves(const struct call_tree *tree, const prof_profile *profile, size_t metric);
uint64_t *call_tree_totals(const struct call_tree *tree, const prof_profile *profile, size_t metric);
