#include "formats/readers/call_graph.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/error.h"
#include "formats/readers/text_file.h"
#include "formats/values.h"
#include "model/metric.h"

#define SMALLEST_SHARE 8192 /* a piece of less than one part in this many is not made just to keep proportions */
#define MAX_CALL_DEPTH 1000
#define MAX_STEPS 2000000000u
#define NOTICEABLE_ERROR 0.001
#define LONGEST_NAME_IN_NOTE 100

struct call_graph call_graph_open(void)
{
    return (struct call_graph){.vertices.item_size = sizeof(struct vertex), .arcs.item_size = sizeof(struct arc)};
}

void call_graph_close(struct call_graph *graph)
{
    table_free(&graph->vertices);
    table_free(&graph->arcs);
    for (size_t i = 0; i < ARRAY_LENGTH(graph->columns); i++)
        free(graph->columns[i]);
}

bool call_graph_arc(struct call_graph *graph, struct arc arc, uint32_t *index)
{
    if (graph->arcs.count == graph->capacity) {
        size_t capacity = graph->capacity ? 2 * graph->capacity : 64;
        for (size_t i = 0; i < ARRAY_LENGTH(graph->columns); i++) {
            if (!graph->columns[i])
                continue;
            uint64_t *grown = reallocarray(graph->columns[i], capacity, sizeof *grown);
            if (!grown)
                return false;
            memset(grown + graph->capacity, 0, (capacity - graph->capacity) * sizeof *grown);
            graph->columns[i] = grown;
        }
        graph->capacity = capacity;
    }
    return table_intern(&graph->arcs, &arc, index);
}

bool call_graph_add(struct call_graph *graph, uint32_t arc, size_t column, uint64_t value)
{
    if (value == 0)
        return true;
    if (!graph->columns[column])
        graph->columns[column] = calloc(graph->capacity, sizeof(uint64_t));
    if (graph->columns[column])
        graph->columns[column][arc] = add_capped(graph->columns[column][arc], value);
    return graph->columns[column] != NULL;
}

struct vertex_state {
    size_t next, end; /* its arcs that may have cost left, in `order` */
    uint64_t in, out;
    uint64_t restored; /* the part of `in` that restore_recursive_calls added */
    uint32_t depth;    /* of its innermost place on the stack in hand, or 0 */
    uint32_t parent;   /* the node under which it took its largest piece */
    uint64_t largest;
};

struct function_state {
    uint32_t active;          /* how often it is on the stack in hand */
    uint64_t total, expected; /* in the tree, and by the graph */
};

struct piece {
    uint32_t arc;
    uint64_t amount, calls;
};

/* One metric's flow. */
struct unfolding {
    prof_profile *profile;
    const struct vertex *vertices;
    const struct arc *arcs;
    size_t vertex_count, arc_count, function_count, metric, calls_metric;
    uint64_t *left, *calls_left; /* by arc; the second is NULL but for the metric that the calls go with */
    uint32_t *order;             /* the arcs by vertex, the dearest first */
    struct vertex_state *states;
    struct function_state *functions;
    struct piece *pieces;
    size_t piece_count, piece_capacity;
    uint64_t sum, smallest, steps;
    bool failed;
};

static uint64_t least(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static uint64_t share_of(uint64_t amount, uint64_t part, uint64_t whole)
{
    return (uint64_t)((unsigned __int128)amount * part / whole);
}

static uint32_t node_at(const struct unfolding *flow, uint32_t parent, uint32_t vertex, uint32_t line)
{
    struct frame frame = {.function = flow->vertices[vertex].function, .line = line};
    return profile_node(flow->profile, parent, profile_frame(flow->profile, frame));
}

/* Whether the stack in hand could have made this call, by what the graph says of recursion. */
static bool fits(const struct unfolding *flow, uint32_t arc)
{
    uint32_t callee = flow->arcs[arc].callee;
    if (callee == OWN_COST)
        return true;
    bool is_active = flow->functions[flow->vertices[callee].function].active > 0;
    return flow->states[callee].depth == 0 && is_active == (flow->vertices[callee].is_reentry != 0);
}

/* Returns the amount. */
static uint64_t take(struct unfolding *flow, uint32_t arc, uint64_t wanted)
{
    struct piece piece = {arc, least(wanted, flow->left[arc]), 0};
    if (!ARRAY_RESERVE(flow->pieces, flow->piece_capacity, flow->piece_count + 1)) {
        flow->failed = true;
        return wanted;
    }
    if (flow->calls_left) {
        piece.calls = share_of(flow->calls_left[arc], piece.amount, flow->left[arc]);
        flow->calls_left[arc] -= piece.calls;
    }
    flow->left[arc] -= piece.amount;
    flow->pieces[flow->piece_count++] = piece;
    return piece.amount;
}

/* The call that leads furthest from the innermost frames, and so out of a cycle. SIZE_MAX if there is none. */
static size_t find_way_out(struct unfolding *flow, const struct vertex_state *state)
{
    size_t best = SIZE_MAX;
    uint32_t best_depth = UINT32_MAX;
    for (size_t i = state->next; i < state->end && best_depth > 0; i++, flow->steps++) {
        uint32_t arc = flow->order[i];
        if (flow->left[arc] > 0 && flow->states[flow->arcs[arc].callee].depth < best_depth) {
            best = arc;
            best_depth = flow->states[flow->arcs[arc].callee].depth;
        }
    }
    return best;
}

static double room_in(const struct unfolding *flow, uint32_t arc)
{
    return fits(flow, arc) ? (double)flow->left[arc] : 0;
}

/* Returns the rest. */
static uint64_t take_in_proportion(struct unfolding *flow, const struct vertex_state *state, uint64_t amount)
{
    double room = 0;
    for (size_t i = state->next; i < state->end; i++, flow->steps++)
        room += room_in(flow, flow->order[i]);
    for (size_t i = state->next; i < state->end; i++) {
        double own = room_in(flow, flow->order[i]);
        uint64_t share = own >= room ? amount : (uint64_t)((double)amount * (own / room));
        if (own > 0 && share >= flow->smallest) {
            amount -= take(flow, flow->order[i], least(share, amount));
            room -= own;
        }
    }
    return amount;
}

/* Shares the amount out among the vertex's arcs, as pieces. What they have no room for is dropped. */
static void choose_pieces(struct unfolding *flow, struct vertex_state *state, uint64_t amount)
{
    while (state->next < state->end && flow->left[flow->order[state->next]] == 0)
        state->next++;
    while (state->next < state->end && flow->left[flow->order[state->end - 1]] == 0)
        state->end--;
    uint64_t rest = amount >= flow->smallest ? take_in_proportion(flow, state, amount) : amount;
    /* From the cheapest, since those were passed over. */
    for (size_t i = state->end; rest > 0 && i-- > state->next; flow->steps++)
        if (room_in(flow, flow->order[i]) > 0)
            rest -= take(flow, flow->order[i], rest);
    for (size_t arc; rest > 0 && flow->steps < MAX_STEPS && (arc = find_way_out(flow, state)) != SIZE_MAX;)
        rest -= take(flow, (uint32_t)arc, rest);
}

static void add_calls(const struct unfolding *flow, uint32_t caller, uint32_t callee, uint64_t calls)
{
    if (calls > 0)
        profile_add(flow->profile, node_at(flow, caller, callee, 0), flow->vertices[callee].context, flow->calls_metric,
                    calls);
}

static bool is_past_limits(const struct unfolding *flow)
{
    return flow->steps >= MAX_STEPS || flow->profile->node_count > READ_MAX_NODES;
}

static void visit(struct unfolding *flow, uint32_t vertex, uint32_t parent, uint64_t amount, uint32_t depth)
{
    if (depth > MAX_CALL_DEPTH || flow->failed || is_past_limits(flow))
        return;
    struct vertex_state *state = &flow->states[vertex];
    uint32_t outer_depth = state->depth;
    state->depth = depth;
    struct function_state *function = &flow->functions[flow->vertices[vertex].function];
    if (function->active++ == 0)
        function->total = add_capped(function->total, amount);
    if (amount > state->largest) {
        state->largest = amount;
        state->parent = parent;
    }
    size_t first = flow->piece_count;
    choose_pieces(flow, state, amount);
    for (size_t i = first; i < flow->piece_count; i++) {
        struct piece piece = flow->pieces[i];
        struct arc arc = flow->arcs[piece.arc];
        uint32_t node = node_at(flow, parent, vertex, arc.line);
        if (arc.callee == OWN_COST) {
            profile_add(flow->profile, node, flow->vertices[vertex].context, flow->metric, piece.amount);
        } else {
            add_calls(flow, node, arc.callee, piece.calls);
            visit(flow, arc.callee, node, piece.amount, depth + 1);
        }
    }
    flow->piece_count = first;
    function->active--;
    state->depth = outer_depth;
}

static int by_vertex_and_cost(const void *left, const void *right, void *argument)
{
    const struct unfolding *flow = argument;
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    if (flow->arcs[a].from != flow->arcs[b].from)
        return flow->arcs[a].from < flow->arcs[b].from ? -1 : 1;
    if (flow->left[a] != flow->left[b])
        return flow->left[a] < flow->left[b] ? 1 : -1;
    return a < b ? -1 : a > b;
}

static void add_flow(struct unfolding *flow, uint32_t arc, uint64_t amount)
{
    struct vertex_state *from = &flow->states[flow->arcs[arc].from];
    flow->left[arc] = add_capped(flow->left[arc], amount);
    from->out = add_capped(from->out, amount);
    if (flow->arcs[arc].callee != OWN_COST)
        flow->states[flow->arcs[arc].callee].in = add_capped(flow->states[flow->arcs[arc].callee].in, amount);
}

/* Some tools, libprof too, give a call into a running function no cost. It is what the two ends fail to balance by. */
static void restore_recursive_calls(struct unfolding *flow)
{
    for (uint32_t i = 0; i < flow->arc_count; i++) {
        if (flow->arcs[i].callee == OWN_COST)
            continue;
        struct vertex_state *from = &flow->states[flow->arcs[i].from], *to = &flow->states[flow->arcs[i].callee];
        if (from->in <= from->out || to->out <= to->in || to->in == 0)
            continue;
        uint64_t amount = least(from->in - from->out, to->out - to->in);
        to->restored += amount;
        add_flow(flow, i, amount);
    }
}

static void prepare(struct unfolding *flow, const uint64_t *costs)
{
    flow->sum = 0;
    memset(flow->functions, 0, flow->function_count * sizeof *flow->functions);
    memset(flow->states, 0, flow->vertex_count * sizeof *flow->states);
    for (uint32_t i = 0; i < flow->arc_count; i++) {
        flow->order[i] = i;
        flow->left[i] = 0;
        if (costs && flow->arcs[i].callee != flow->arcs[i].from)
            add_flow(flow, i, costs[i]);
        flow->sum = add_capped(flow->sum, flow->arcs[i].callee == OWN_COST ? flow->left[i] : 0);
    }
    restore_recursive_calls(flow);
    flow->smallest = flow->sum / SMALLEST_SHARE + 1;
    qsort_r(flow->order, flow->arc_count, sizeof *flow->order, by_vertex_and_cost, flow);
    for (size_t i = flow->arc_count; i-- > 0;) {
        struct vertex_state *state = &flow->states[flow->arcs[flow->order[i]].from];
        state->next = i;
        state->end = state->end ? state->end : i + 1;
    }
}

/* Own costs and calls that no flow reached go where most of their function's did, or else under [truncated]. */
static void place_the_rest(struct unfolding *flow)
{
    for (size_t i = 0; i < flow->arc_count; i++) {
        struct arc arc = flow->arcs[i];
        uint64_t rest = arc.callee == OWN_COST ? flow->left[i] : flow->calls_left ? flow->calls_left[i] : 0;
        if (rest == 0)
            continue;
        const struct vertex_state *state = &flow->states[arc.from];
        uint32_t parent = state->parent;
        if (state->largest == 0 && state->in > 0) {
            uint32_t marker = profile_function(flow->profile, (struct function){.name = TRUNCATED_NAME});
            parent = profile_node(flow->profile, ROOT_NODE,
                                  profile_frame(flow->profile, (struct frame){.function = marker}));
        }
        uint32_t node = node_at(flow, parent, arc.from, arc.line);
        if (arc.callee == OWN_COST)
            profile_add(flow->profile, node, flow->vertices[arc.from].context, flow->metric, rest);
        else
            add_calls(flow, node, arc.callee, rest);
    }
}

static void unfold_metric(struct unfolding *flow, const uint64_t *costs)
{
    prepare(flow, costs);
    for (uint32_t i = 0; i < flow->vertex_count; i++)
        if (flow->states[i].out > flow->states[i].in)
            visit(flow, i, ROOT_NODE, flow->states[i].out - flow->states[i].in, 1);
    place_the_rest(flow);
}

static double error_of(const struct function_state *function)
{
    return fabs((double)function->total - (double)function->expected);
}

/* A graph that marks recursion, either way, has every function's true total, so the tree can be checked against it. */
static void note_errors(struct unfolding *flow)
{
    bool marks_recursion = false;
    for (size_t i = 0; i < flow->vertex_count; i++) {
        struct function_state *function = &flow->functions[flow->vertices[i].function];
        const struct vertex_state *state = &flow->states[i];
        marks_recursion |= flow->vertices[i].is_reentry || state->restored > 0;
        if (!flow->vertices[i].is_reentry)
            function->expected = add_capped(function->expected, state->out - least(state->restored, state->out));
    }
    size_t count = 0, worst = 0;
    for (size_t i = 1; marks_recursion && i < flow->function_count; i++) {
        count += error_of(&flow->functions[i]) > NOTICEABLE_ERROR * (double)flow->sum;
        worst = error_of(&flow->functions[i]) > error_of(&flow->functions[worst]) ? i : worst;
    }
    if (count == 0)
        return;
    struct buffer note = {0};
    buffer_printf(&note,
                  "Because of recursion, the totals of %s function%s differ from the file's by over 0.1 points. "
                  "The furthest off is ",
                  format_count(count).text, plural(count));
    buffer_append_clipped(&note, flow->profile->functions[worst].name, LONGEST_NAME_IN_NOTE);
    buffer_printf(&note, ", with %s of the %s here and %s in the file.",
                  format_percent(flow->functions[worst].total, flow->sum).text,
                  metric_title(&flow->profile->metrics[flow->metric]),
                  format_percent(flow->functions[worst].expected, flow->sum).text);
    profile_note_on(flow->profile, NOTE_BIAS, buffer_text(&note));
    flow->failed |= note.failed;
    buffer_free(&note);
}

static bool has_calls(const struct call_graph *graph)
{
    const struct arc *arcs = graph->arcs.items;
    for (size_t i = 0; i < graph->arcs.count; i++)
        if (arcs[i].callee != OWN_COST)
            return true;
    return false;
}

static void note_estimate(const struct call_graph *graph, prof_profile *profile)
{
    profile_note_on(
        profile, NOTE_INFERRED,
        !has_calls(graph)
            ? "The file has no calls, so functions have no callers."
            : "The file has calls, but no stacks. Own costs, and the cost of each function under its direct "
              "callers, are the file's. Longer paths are estimated in proportion, as are the totals of "
              "functions that call each other in a cycle.");
}

prof_status call_graph_unfold(struct call_graph *graph, prof_profile *profile)
{
    struct unfolding flow = {
        .profile = profile,
        .vertices = graph->vertices.items,
        .arcs = graph->arcs.items,
        .vertex_count = graph->vertices.count,
        .arc_count = graph->arcs.count,
        .left = calloc(graph->arcs.count + 1, sizeof *flow.left),
        .order = calloc(graph->arcs.count + 1, sizeof *flow.order),
        .states = calloc(graph->vertices.count + 1, sizeof *flow.states),
        .function_count = profile->function_count,
        .functions = calloc(profile->function_count, sizeof *flow.functions),
    };
    flow.failed = !flow.left || !flow.order || !flow.states || !flow.functions;
    size_t metric_count = profile->metric_count;
    if (graph->columns[CALL_COUNTS])
        flow.calls_metric = profile_metric(profile, PROF_METRIC_CALLS, true);
    for (; flow.metric < metric_count && !flow.failed; flow.metric++) {
        flow.calls_left = flow.metric == profile->default_metric ? graph->columns[CALL_COUNTS] : NULL;
        unfold_metric(&flow, graph->columns[flow.metric]);
        if (flow.metric == profile->default_metric)
            note_errors(&flow);
    }
    note_estimate(graph, profile);
    free(flow.left);
    free(flow.order);
    free(flow.states);
    free(flow.functions);
    free(flow.pieces);
    if (is_past_limits(&flow))
        return fail(PROF_ERR_INVALID,
                    "its calls unfold into more than the limit of %s nodes, or take too many steps to",
                    format_count(READ_MAX_NODES).text);
    return flow.failed ? fail_no_memory() : profile_status(profile);
}
