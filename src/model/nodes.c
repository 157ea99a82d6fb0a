#include "model/nodes.h"

#include <stdlib.h>
#include <string.h>

struct node_links *nodes_link(const prof_profile *profile)
{
    struct node_links *links = calloc(profile->node_count, sizeof *links);
    for (size_t node = profile->node_count - 1; links && node > ROOT_NODE; node--) {
        struct node_links *parent = &links[profile->nodes[node].parent];
        links[node].next_sibling = parent->first_child;
        parent->first_child = (uint32_t)node;
    }
    return links;
}

void nodes_self(const prof_profile *profile, size_t metric, uint64_t *costs)
{
    memset(costs, 0, profile->node_count * sizeof *costs);
    for (size_t i = 0; metric < profile->metric_count && i < profile->sample_count; i++) {
        uint64_t *cost = &costs[profile->samples[i].node];
        *cost = add_capped(*cost, profile->metrics[metric].values[i]);
    }
}

void nodes_accumulate(const prof_profile *profile, uint64_t *costs)
{
    for (size_t node = profile->node_count - 1; node > ROOT_NODE; node--) {
        uint64_t *parent = &costs[profile->nodes[node].parent];
        *parent = add_capped(*parent, costs[node]);
    }
}

uint64_t *nodes_totals(const prof_profile *profile, size_t metric)
{
    uint64_t *costs = reallocarray(NULL, profile->node_count, sizeof *costs);
    if (costs) {
        nodes_self(profile, metric, costs);
        nodes_accumulate(profile, costs);
    }
    return costs;
}

uint32_t *nodes_functions(const prof_profile *profile)
{
    uint32_t *functions = calloc(profile->node_count, sizeof *functions);
    for (size_t node = 0; functions && node < profile->node_count; node++)
        functions[node] = node_function(profile, node);
    return functions;
}

/* A depth-first walk that keeps count of each group's nodes on the stack. */
static void mark_outermost(const prof_profile *profile, const struct node_links *links, const uint32_t *group_of_node,
                           uint32_t *on_stack, bool *outermost)
{
    outermost[ROOT_NODE] = true;
    for (uint32_t node = links[ROOT_NODE].first_child; node != ROOT_NODE;) {
        outermost[node] = on_stack[group_of_node[node]]++ == 0;
        uint32_t next = links[node].first_child;
        for (; next == ROOT_NODE && node != ROOT_NODE; node = profile->nodes[node].parent) {
            on_stack[group_of_node[node]]--;
            next = links[node].next_sibling;
        }
        node = next;
    }
}

bool *nodes_outermost(const prof_profile *profile, const uint32_t *group_of_node, size_t group_count)
{
    struct node_links *links = nodes_link(profile);
    uint32_t *on_stack = calloc(group_count, sizeof *on_stack);
    bool *outermost = links && on_stack ? calloc(profile->node_count, sizeof *outermost) : NULL;
    if (outermost)
        mark_outermost(profile, links, group_of_node, on_stack, outermost);
    free(links);
    free(on_stack);
    return outermost;
}

bool *nodes_under(const prof_profile *profile, const bool *chosen)
{
    bool *under = calloc(profile->node_count, sizeof *under);
    for (size_t node = ROOT_NODE + 1; under && node < profile->node_count; node++)
        under[node] = under[profile->nodes[node].parent] || chosen[node_function(profile, node)];
    return under;
}

/* A node's place first counts the samples under it, and then says where the next of them goes. */
static void place_samples(const prof_profile *profile, uint32_t *places, uint32_t *order)
{
    for (size_t i = 0; i < profile->sample_count; i++)
        places[profile->samples[i].node]++;
    for (size_t node = profile->node_count - 1; node > ROOT_NODE; node--)
        places[profile->nodes[node].parent] += places[node];
    places[ROOT_NODE] = 0;
    for (size_t node = ROOT_NODE + 1; node < profile->node_count; node++) {
        uint32_t count = places[node], *in_parent = &places[profile->nodes[node].parent];
        places[node] = *in_parent;
        *in_parent += count;
    }
    for (uint32_t i = 0; i < profile->sample_count; i++)
        order[places[profile->samples[i].node]++] = i;
}

uint32_t *nodes_order_samples(const prof_profile *profile)
{
    uint32_t *places = calloc(profile->node_count, sizeof *places);
    uint32_t *order = places ? calloc(profile->sample_count, sizeof *order) : NULL;
    if (order)
        place_samples(profile, places, order);
    free(places);
    return order;
}

void nodes_stack(const prof_profile *profile, uint32_t node, struct whole_stack *stack)
{
    for (stack->count = 0; node != ROOT_NODE && stack->count < MAX_STACK_FRAMES; node = profile->nodes[node].parent)
        stack->frames[stack->count++] = profile->nodes[node].frame;
    stack->truncated = node != ROOT_NODE;
}
