/* Costs by function, by source line and by call, in every metric, over all threads. */
#pragma once
#include "model/profile.h"

/* In the metric of calls, `self` is how often it was called and `primitive` how often without recursion. */
struct cost {
    uint64_t self;
    uint64_t total;     /* with callees; recursion counts once */
    uint64_t primitive; /* the part of `self` where it was not on the stack already */
};

struct source_line {
    uint32_t function;
    uint32_t line; /* 0 if unknown */
};

/* Its cost is the callee's, when called from this caller. */
struct edge {
    uint32_t caller; /* 0 if the callee is at the top of its stack */
    uint32_t callee;
};

/* Each list of costs is indexed by metric, then by item. Item 0 is "none", and its total is the whole profile's. */
struct summary {
    struct cost *function_costs[MAX_METRICS];

    struct source_line *lines;
    struct cost *line_costs[MAX_METRICS];
    size_t line_count;

    struct edge *edges;
    struct cost *edge_costs[MAX_METRICS];
    size_t edge_count;
};

/* Functions are always summed. Ask for the other parts only if you need them. */
enum summary_parts {
    SUMMARY_FUNCTIONS = 0,
    SUMMARY_LINES = 1,
    SUMMARY_EDGES = 2,
};

/* On failure there is nothing to free. */
prof_status summary_build(const prof_profile *profile, unsigned parts, struct summary *summary);
void summary_free(struct summary *summary);

/* `costs[metric][item]`, or zeros for a metric that the profile lacks, such as NO_METRIC. */
static inline struct cost cost_at(struct cost *const costs[MAX_METRICS], size_t metric, size_t item)
{
    return metric < MAX_METRICS && costs[metric] ? costs[metric][item] : (struct cost){0};
}
