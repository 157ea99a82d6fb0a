/*
 * The sampled stacks, as a calling-context tree of addresses for each thread. Most new stacks differ from an old one
 * only in the innermost frame, and so cost one node, where a stack table would keep the whole stack.
 */
#pragma once
#include "model/table.h"
#include "runtime/code.h"

#define NO_PARENT UINT32_MAX

struct raw_tree_node {
    code_id code;
    uint32_t parent; /* its index is lower */
    uint32_t context;
};

struct raw_tree {
    struct table nodes;
    uint64_t *counts; /* by node: the samples that ended there */
    size_t count_capacity, most_nodes;
};

struct raw_tree raw_tree_open(size_t max_memory);

/* Counts a sample, whose frames are leaf first. Past max_memory a new stack is CODE_OVERFLOW. False if memory runs out.
 */
bool raw_tree_add(struct raw_tree *tree, uint32_t context, const code_id *frames, size_t depth, uint32_t *leaf);

void raw_tree_close(struct raw_tree *tree);
