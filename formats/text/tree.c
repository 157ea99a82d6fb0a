/* The call tree. */
#include <stdlib.h>

#include "formats/text/report.h"
#include "model/call_tree.h"
#include "model/metric.h"
#include "model/recursion.h"

#define MAX_INDENT 32 /* deeper rows give their depth as a number */
#define MAX_DEPTH 256

struct drawing {
    const struct report *report;
    enum unit unit;
    struct call_tree tree;
    uint64_t *calls, *in_state[STATE_COUNT]; /* by call node; NULL if not shown */
    bool *is_recursive;
    bool has_later_sibling[MAX_DEPTH + 1]; /* by depth, along the path to the row being drawn */
    struct grid grid;
};

static void add_header(struct drawing *drawing)
{
    grid_cell(&drawing->grid, "total");
    grid_cell(&drawing->grid, "percent");
    for (enum run_state state = 0; state < STATE_COUNT; state++)
        if (drawing->in_state[state])
            grid_cell(&drawing->grid, state_words[state]);
    grid_cell(&drawing->grid, "self");
    if (drawing->calls)
        grid_cell(&drawing->grid, "calls");
    grid_finish_row(&drawing->grid, "function");
}

static void add_share_if_any(struct drawing *drawing, uint64_t part)
{
    if (part > drawing->tree.nodes[ROOT_NODE].total / 2000) /* or it would read 0.0% */
        grid_share(&drawing->grid, part, drawing->tree.nodes[ROOT_NODE].total);
    else
        grid_cell(&drawing->grid, "");
}

static void add_figures(struct drawing *drawing, uint32_t index)
{
    const struct call_node *node = &drawing->tree.nodes[index];
    grid_cell(&drawing->grid, format_value(node->total, drawing->unit).text);
    grid_cell(&drawing->grid, format_percent(node->total, drawing->tree.nodes[ROOT_NODE].total).text);
    for (enum run_state state = 0; state < STATE_COUNT; state++)
        if (drawing->in_state[state])
            add_share_if_any(drawing, drawing->in_state[state][index]);
    add_share_if_any(drawing, node->self);
    if (drawing->calls)
        grid_cell(&drawing->grid, drawing->calls[index] ? format_count(drawing->calls[index]).text : "");
}

static void add_row(struct drawing *drawing, uint32_t index, size_t depth)
{
    const struct report *report = drawing->report;
    const struct call_node *node = &drawing->tree.nodes[index];
    add_figures(drawing, index);
    struct buffer *text = grid_last_cell(&drawing->grid);
    for (size_t level = 1; level < depth && level < MAX_INDENT; level++)
        buffer_append_text(text, drawing->has_later_sibling[level] ? "│ " : "  ");
    if (depth > MAX_INDENT)
        buffer_printf(text, "%zu: ", depth);
    else if (depth > 0)
        buffer_append_text(text, drawing->has_later_sibling[depth] ? "├ " : "└ ");
    report_append_name(report, text, node->function);
    if (drawing->is_recursive[index])
        buffer_append_text(text, " (recursive)");
    if (depth == MAX_DEPTH && node->child_count > 0)
        buffer_append_text(text, " (and deeper)");
    if (*report->files[node->function]) {
        buffer_append_text(text, "  ");
        append_styled(text, report->options->colour, STYLE_FAINT, report->files[node->function]);
    }
    grid_end_row(&drawing->grid);
}

static bool has_later_sibling(const struct call_tree *tree, uint32_t index)
{
    const struct call_node *parent = &tree->nodes[tree->nodes[index].parent];
    return index + 1 < parent->first_child + parent->child_count;
}

static void add_rows(struct drawing *drawing)
{
    const struct call_tree *tree = &drawing->tree;
    size_t depth = 0;
    for (uint32_t index = tree->nodes[ROOT_NODE].first_child;;) {
        drawing->has_later_sibling[depth] = has_later_sibling(tree, index);
        add_row(drawing, index, depth);
        if (tree->nodes[index].child_count > 0 && depth < MAX_DEPTH) {
            index = tree->nodes[index].first_child;
            depth++;
            continue;
        }
        for (; !drawing->has_later_sibling[depth]; depth--, index = tree->nodes[index].parent)
            if (depth == 0)
                return;
        index++;
    }
}

static bool gather(struct drawing *drawing, const struct folded_recursion *folded, size_t calls, const size_t *states)
{
    const prof_profile *view = &folded->view;
    const struct call_tree *tree = &drawing->tree;
    drawing->is_recursive = calloc(tree->count, sizeof *drawing->is_recursive);
    for (size_t node = 0; drawing->is_recursive && node < view->node_count; node++)
        if (folded->is_recursive[node] && tree->of_node[node] != PRUNED)
            drawing->is_recursive[tree->of_node[node]] = true;
    drawing->calls = calls == NO_METRIC ? NULL : call_tree_selves(tree, view, calls);
    bool ok = drawing->is_recursive && (drawing->calls || calls == NO_METRIC);
    for (enum run_state state = 0; ok && states && state < STATE_COUNT; state++) {
        drawing->in_state[state] = states[state] == NO_METRIC ? NULL : call_tree_totals(tree, view, states[state]);
        ok = drawing->in_state[state] || states[state] == NO_METRIC;
    }
    return ok;
}

void write_tree(const struct report *report, const prof_profile *view, size_t calls, const size_t *states,
                const char *whose)
{
    if (report->profile->probe_count > 0)
        calls = NO_METRIC; /* a probe knows a call's caller, but not its path */
    uint64_t total = profile_sum(view, AMOUNT_COLUMN);
    struct folded_recursion folded;
    if (total == 0 || !report_check(report, recursion_fold(view, &folded)))
        return;
    struct drawing drawing = {.report = report, .unit = view->metrics[AMOUNT_COLUMN].unit};
    if (report_check(report, call_tree_build(&folded.view, AMOUNT_COLUMN, (total + 99) / 100, &drawing.tree)))
        report->out->failed |= !gather(&drawing, &folded, calls, states);
    if (!report->out->failed && drawing.tree.count > 1) {
        report_title(report, "Call tree of %s%s, down to 1%%", metric_title(&view->metrics[AMOUNT_COLUMN]), whose);
        add_header(&drawing);
        add_rows(&drawing);
        report_grid(report, &drawing.grid);
    }
    free(drawing.calls);
    for (enum run_state state = 0; state < STATE_COUNT; state++)
        free(drawing.in_state[state]);
    free(drawing.is_recursive);
    call_tree_free(&drawing.tree);
    recursion_free(&folded);
}
