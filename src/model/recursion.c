#include "model/recursion.h"

#include <stdlib.h>

#include "base/error.h"
#include "model/nodes.h"

/* Keeps the search linear. A longer cycle is left as it is. */
#define LONGEST_CYCLE 64

/* The ancestor that takes the place of a recursive node, or else the node. */
static uint32_t find_place(const struct node *nodes, const uint32_t *functions, const bool *outermost, uint32_t node)
{
    uint32_t above = nodes[node].parent;
    for (unsigned steps = 0; above != ROOT_NODE && steps < LONGEST_CYCLE; steps++, above = nodes[above].parent)
        if (functions[above] == functions[node])
            return steps == 0 || !outermost[above] ? above : node;
    return node;
}

static void fold(const prof_profile *profile, const uint32_t *functions, const bool *outermost, uint32_t *places,
                 struct folded_recursion *folded)
{
    struct node *nodes = folded->view.nodes;
    for (uint32_t node = ROOT_NODE + 1; node < profile->node_count; node++) {
        nodes[node] = (struct node){places[profile->nodes[node].parent], profile->nodes[node].frame};
        places[node] = outermost[node] ? node : find_place(nodes, functions, outermost, node);
        folded->is_recursive[places[node]] = places[node] != node;
    }
    for (size_t i = 0; i < profile->sample_count; i++)
        folded->view.samples[i] = (struct sample){places[profile->samples[i].node], profile->samples[i].context};
}

prof_status recursion_fold(const prof_profile *profile, struct folded_recursion *folded)
{
    uint32_t *functions = nodes_functions(profile);
    bool *outermost = functions ? nodes_outermost(profile, functions, profile->function_count) : NULL;
    uint32_t *places = calloc(profile->node_count, sizeof *places);
    folded->view = *profile;
    folded->view.nodes = calloc(profile->node_count, sizeof *profile->nodes);
    folded->view.samples = calloc(profile->sample_count, sizeof *profile->samples);
    folded->is_recursive = calloc(profile->node_count, sizeof *folded->is_recursive);
    bool ok = outermost && places && folded->view.nodes && folded->view.samples && folded->is_recursive;
    if (ok)
        fold(profile, functions, outermost, places, folded);
    free(functions);
    free(outermost);
    free(places);
    if (ok)
        return PROF_OK;
    recursion_free(folded);
    return fail_no_memory();
}

void recursion_free(struct folded_recursion *folded)
{
    free(folded->view.nodes);
    free(folded->view.samples);
    free(folded->is_recursive);
    *folded = (struct folded_recursion){0};
}
