#include "model/wrappers.h"

#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/error.h"
#include "model/nodes.h"
#include "model/short_name.h"
#include "model/sites.h"

#define MANY_CALLERS 4
#define GOOD_PART 0.25
#define NOTICEABLE_PART 0.01

struct suspect {
    bool is_standard, is_wrapper;
    bool has_several_lines;
    uint32_t frame; /* at which it allocates */
    uint32_t callers[MANY_CALLERS];
    size_t caller_count;
    uint64_t own_cost, passed_cost;
};

static bool is_named_like_allocator(const char *name)
{
    static const char *const parts[] = {"malloc", "calloc", "realloc", "memalign", "strdup", "strndup", "memdup"};
    struct name_room room;
    name = name_bare(name, &room);
    for (size_t i = 0; i < ARRAY_LENGTH(parts); i++)
        if (strcasestr(name, parts[i]))
            return true;
    size_t length = strlen(name), ending = strlen("alloc");
    return length >= ending && strcasecmp(name + length - ending, "alloc") == 0;
}

static void add_site(const prof_profile *profile, struct suspect *suspects, uint32_t node, uint64_t cost)
{
    uint32_t function = node_function(profile, node), caller = node_function(profile, profile->nodes[node].parent);
    struct suspect *suspect = &suspects[function];
    suspect->has_several_lines |=
        suspect->own_cost && profile->frames[suspect->frame].line != profile->frames[profile->nodes[node].frame].line;
    suspect->frame = profile->nodes[node].frame;
    suspect->own_cost = add_capped(suspect->own_cost, cost);
    bool is_new = caller != 0 && caller != function;
    for (size_t i = 0; i < suspect->caller_count; i++)
        is_new &= suspect->callers[i] != caller;
    if (is_new && suspect->caller_count < MANY_CALLERS)
        suspect->callers[suspect->caller_count++] = caller;
}

/* Such as a static helper of the wrapper, which has no name in a stripped library. */
static bool serves_only_wrappers(const struct suspect *suspects, const struct suspect *suspect)
{
    for (size_t i = 0; i < suspect->caller_count; i++)
        if (!suspects[suspect->callers[i]].is_wrapper)
            return false;
    return suspect->caller_count > 0 && !suspect->is_standard;
}

/* Moves each node's cost out through the standard libraries and the wrappers. Returns how much the wrappers had. */
static uint64_t pass_costs_out(const prof_profile *profile, struct suspect *suspects, uint64_t *costs,
                               uint64_t *wrapped)
{
    uint64_t moved = 0;
    for (uint32_t node = (uint32_t)profile->node_count - 1; node > ROOT_NODE; node--) {
        struct suspect *suspect = &suspects[node_function(profile, node)];
        uint32_t parent = profile->nodes[node].parent;
        if (parent == ROOT_NODE || !(suspect->is_standard || suspect->is_wrapper)) {
            moved = add_capped(moved, wrapped[node]);
            continue;
        }
        suspect->passed_cost = add_capped(suspect->passed_cost, suspect->is_wrapper ? costs[node] : 0);
        costs[parent] = add_capped(costs[parent], costs[node]);
        wrapped[parent] = add_capped(wrapped[parent], suspect->is_wrapper ? costs[node] : wrapped[node]);
        costs[node] = 0;
    }
    return moved;
}

static void list_costliest(const prof_profile *profile, struct suspect *suspects, uint64_t least,
                           struct wrappers *wrappers)
{
    while (wrappers->count < MOST_WRAPPERS) {
        uint32_t best = 0;
        for (uint32_t function = 1; function < profile->function_count; function++)
            best = suspects[function].passed_cost > suspects[best].passed_cost ? function : best;
        if (suspects[best].passed_cost <= least)
            return;
        wrappers->functions[wrappers->count++] = best;
        for (uint32_t function = 1; function < profile->function_count; function++)
            if (profile->functions[function].name == profile->functions[best].name)
                suspects[function].passed_cost = 0;
    }
}

/* `costs` and `wrapped` are scratch space with an item for each node. */
static void judge(const prof_profile *profile, size_t metric, struct suspect *suspects, uint64_t *costs,
                  uint64_t *wrapped, struct wrappers *wrappers)
{
    for (size_t function = 1; function < profile->function_count; function++) {
        struct suspect *suspect = &suspects[function];
        suspect->is_standard = function_is_standard(profile, &profile->functions[function]);
        suspect->is_wrapper = !suspect->is_standard && is_named_like_allocator(profile->functions[function].name);
    }
    nodes_self(profile, metric, costs);
    uint64_t total = 0;
    for (uint32_t node = ROOT_NODE + 1; node < profile->node_count; node++) {
        total = add_capped(total, costs[node]);
        if (costs[node])
            add_site(profile, suspects, node, costs[node]);
    }
    for (struct suspect *suspect = suspects + 1; suspect < suspects + profile->function_count; suspect++)
        suspect->is_wrapper |= !suspect->is_standard && suspect->caller_count == MANY_CALLERS &&
                               !suspect->has_several_lines && (double)suspect->own_cost >= GOOD_PART * (double)total;
    for (struct suspect *suspect = suspects + 1; suspect < suspects + profile->function_count; suspect++)
        suspect->is_wrapper |= serves_only_wrappers(suspects, suspect);
    wrappers->cost = pass_costs_out(profile, suspects, costs, wrapped);
    if ((double)wrappers->cost >= GOOD_PART * (double)total)
        list_costliest(profile, suspects, (uint64_t)(NOTICEABLE_PART * (double)total), wrappers);
}

prof_status wrappers_find(const prof_profile *profile, size_t metric, struct wrappers *wrappers)
{
    *wrappers = (struct wrappers){0};
    struct suspect *suspects = calloc(profile->function_count, sizeof *suspects);
    uint64_t *costs = calloc(profile->node_count, 2 * sizeof *costs);
    bool has_room = suspects && costs;
    if (has_room)
        judge(profile, metric, suspects, costs, costs + profile->node_count, wrappers);
    free(suspects);
    free(costs);
    return has_room ? PROF_OK : fail_no_memory();
}
