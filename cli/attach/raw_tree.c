#include "cli/attach/raw_tree.h"

#include <stdlib.h>

#include "base/array.h"

/* With its count, and its share of an index that may be a quarter full. */
#define NODE_BYTES (sizeof(struct raw_tree_node) + sizeof(uint64_t) + 4 * sizeof(uint32_t))

struct raw_tree raw_tree_open(size_t max_memory)
{
    return (struct raw_tree){.nodes.item_size = sizeof(struct raw_tree_node), .most_nodes = max_memory / NODE_BYTES};
}

static bool add_node(struct raw_tree *tree, struct raw_tree_node node, uint32_t *index)
{
    const size_t known = tree->nodes.count;
    if (!ARRAY_RESERVE(tree->counts, tree->count_capacity, known + 1) || !table_intern(&tree->nodes, &node, index))
        return false;
    if (*index == known)
        tree->counts[known] = 0;
    return true;
}

bool raw_tree_add(struct raw_tree *tree, uint32_t context, const code_id *frames, size_t depth, uint32_t *leaf)
{
    static const code_id overflow = CODE_OVERFLOW;
    *leaf = NO_PARENT;
    for (uint32_t child;
         depth > 0 && table_find(&tree->nodes, &(struct raw_tree_node){frames[depth - 1], *leaf, context}, &child);
         depth--)
        *leaf = child;
    if (depth > 0 && tree->nodes.count + depth > tree->most_nodes) {
        *leaf = NO_PARENT;
        frames = &overflow;
        depth = 1;
    }
    while (depth > 0)
        if (!add_node(tree, (struct raw_tree_node){frames[--depth], *leaf, context}, leaf))
            return false;
    tree->counts[*leaf]++;
    return true;
}

void raw_tree_close(struct raw_tree *tree)
{
    table_free(&tree->nodes);
    free(tree->counts);
}
