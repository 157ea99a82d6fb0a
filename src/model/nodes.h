/*
 * Walks over a profile's tree, in linear time and without recursion. Those that return an array have an item for
 * each node; the caller frees it, and it is NULL if memory runs out.
 */
#pragma once
#include "model/profile.h"

/* ROOT_NODE ends a list. */
struct node_links {
    uint32_t first_child;
    uint32_t next_sibling;
};
struct node_links *nodes_link(const prof_profile *profile);

/* Sets `costs` to each node's own cost, over all contexts. All are 0 for a metric that the profile lacks. */
void nodes_self(const prof_profile *profile, size_t metric, uint64_t *costs);

/* Turns own costs into costs with callees. */
void nodes_accumulate(const prof_profile *profile, uint64_t *costs);

/* The two together. */
uint64_t *nodes_totals(const prof_profile *profile, size_t metric);

uint32_t *nodes_functions(const prof_profile *profile);

/* Whether no ancestor is in the node's group. With functions as groups, these are the calls that are not recursive. */
bool *nodes_outermost(const prof_profile *profile, const uint32_t *group_of_node, size_t group_count);

/* Whether one of the chosen functions is on the node's stack. `chosen` has an item for each function. */
bool *nodes_under(const prof_profile *profile, const bool *chosen);

/* The indices of the samples, with those under any one node side by side. It has an item for each sample. */
uint32_t *nodes_order_samples(const prof_profile *profile);

/* Formats that list whole stacks keep this many frames, and put TRUNCATED_NAME in place of the outer ones. */
#define MAX_STACK_FRAMES 1024

struct whole_stack {
    uint32_t frames[MAX_STACK_FRAMES]; /* innermost first */
    size_t count;
    bool truncated;
};
void nodes_stack(const prof_profile *profile, uint32_t node, struct whole_stack *stack);
