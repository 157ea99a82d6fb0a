/*
 * Built breadth first. A call node stands for a list of the profile's nodes, and its children come from sorting
 * their children by function. That takes no hash table, and never visits what lies under a pruned node.
 */
#include "model/call_tree.h"

#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/error.h"
#include "model/nodes.h"

struct builder {
    const prof_profile *profile;
    struct call_tree *tree;
    size_t capacity;
    uint64_t min_total;
    uint64_t *totals;            /* of the profile's nodes */
    struct node_links *links;    /* once a node has joined a list, next_sibling is the next in that list */
    uint32_t *child_by_function; /* among the children being gathered; 0 if none */
};

/* Until a call node is expanded, its first_child holds the head of its list. */
static bool add_to_child(struct builder *builder, uint32_t parent, uint32_t node)
{
    struct call_tree *tree = builder->tree;
    uint32_t function = node_function(builder->profile, node);
    if (!builder->child_by_function[function]) {
        if (!ARRAY_RESERVE(tree->nodes, builder->capacity, tree->count + 1))
            return false;
        builder->child_by_function[function] = (uint32_t)tree->count;
        tree->nodes[tree->count++] = (struct call_node){.parent = parent, .function = function};
    }
    struct call_node *child = &tree->nodes[builder->child_by_function[function]];
    child->total = add_capped(child->total, builder->totals[node]);
    builder->links[node].next_sibling = child->first_child;
    child->first_child = node;
    return true;
}

static bool gather_children(struct builder *builder, uint32_t parent)
{
    uint32_t member = builder->tree->nodes[parent].first_child;
    do {
        builder->tree->of_node[member] = parent;
        for (uint32_t node = builder->links[member].first_child, next; node != ROOT_NODE; node = next) {
            next = builder->links[node].next_sibling;
            if (!add_to_child(builder, parent, node))
                return false;
        }
        member = builder->links[member].next_sibling;
    } while (member != ROOT_NODE);
    return true;
}

static int heaviest_first(const void *left, const void *right, void *functions)
{
    const struct call_node *a = left, *b = right;
    if (a->total != b->total)
        return a->total < b->total ? 1 : -1;
    const struct function *known = functions;
    int order = strcmp(known[a->function].name, known[b->function].name);
    return order ? order : (a->function > b->function) - (a->function < b->function);
}

static bool expand(struct builder *builder, uint32_t parent)
{
    struct call_tree *tree = builder->tree;
    size_t first = tree->count, kept = first;
    if (!gather_children(builder, parent))
        return false;
    uint64_t in_children = 0;
    for (size_t child = first; child < tree->count; child++) {
        builder->child_by_function[tree->nodes[child].function] = 0;
        in_children = add_capped(in_children, tree->nodes[child].total);
        if (tree->nodes[child].total >= builder->min_total)
            tree->nodes[kept++] = tree->nodes[child];
    }
    tree->count = kept;
    qsort_r(&tree->nodes[first], kept - first, sizeof *tree->nodes, heaviest_first, builder->profile->functions);
    tree->nodes[parent].first_child = (uint32_t)first;
    tree->nodes[parent].child_count = (uint32_t)(kept - first);
    tree->nodes[parent].self = tree->nodes[parent].total - in_children;
    return true;
}

static bool build(struct builder *builder)
{
    struct call_tree *tree = builder->tree;
    if (!ARRAY_RESERVE(tree->nodes, builder->capacity, 1))
        return false;
    for (size_t node = 0; node < builder->profile->node_count; node++)
        tree->of_node[node] = PRUNED;
    tree->nodes[tree->count++] = (struct call_node){.total = builder->totals[ROOT_NODE]};
    for (uint32_t parent = 0; parent < tree->count; parent++)
        if (!expand(builder, parent))
            return false;
    return true;
}

prof_status call_tree_build(const prof_profile *profile, size_t metric, uint64_t min_total, struct call_tree *tree)
{
    *tree = (struct call_tree){.of_node = reallocarray(NULL, profile->node_count, sizeof *tree->of_node)};
    struct builder builder = {
        .profile = profile,
        .tree = tree,
        .min_total = min_total,
        .totals = nodes_totals(profile, metric),
        .links = nodes_link(profile),
        .child_by_function = calloc(profile->function_count, sizeof *builder.child_by_function),
    };
    bool ok = tree->of_node && builder.totals && builder.links && builder.child_by_function && build(&builder);
    free(builder.totals);
    free(builder.links);
    free(builder.child_by_function);
    if (ok)
        return PROF_OK;
    call_tree_free(tree);
    return fail_no_memory();
}

void call_tree_free(struct call_tree *tree)
{
    free(tree->nodes);
    free(tree->of_node);
    *tree = (struct call_tree){0};
}

uint64_t *call_tree_selves(const struct call_tree *tree, const prof_profile *profile, size_t metric)
{
    uint64_t *selves = calloc(tree->count, sizeof *selves);
    for (size_t i = 0; selves && metric < profile->metric_count && i < profile->sample_count; i++) {
        uint32_t place = tree->of_node[profile->samples[i].node];
        if (place != PRUNED)
            selves[place] = add_capped(selves[place], profile->metrics[metric].values[i]);
    }
    return selves;
}

uint64_t *call_tree_totals(const struct call_tree *tree, const prof_profile *profile, size_t metric)
{
    uint64_t *of_nodes = nodes_totals(profile, metric);
    uint64_t *totals = of_nodes ? calloc(tree->count, sizeof *totals) : NULL;
    for (size_t node = 0; totals && node < profile->node_count; node++)
        if (tree->of_node[node] != PRUNED)
            totals[tree->of_node[node]] = add_capped(totals[tree->of_node[node]], of_nodes[node]);
    free(of_nodes);
    return totals;
}
