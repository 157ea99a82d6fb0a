#include "formats/folded.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "model/call_tree.h"
#include "model/nodes.h"
#include "model/table.h"

struct folded_writer {
    struct buffer *out;
    struct buffer names; /* every function's, made safe, end to end */
    size_t *name_starts; /* by function, and one more for the end */
    uint64_t divisor;    /* from the metric's unit to the file's */
    bool in_billionths;
    uint64_t remainder; /* carried from line to line, so that many tiny stacks keep their sum */
    struct table cut;   /* the distinct stacks that were too deep; deep recursion gives the same one often */
    uint64_t *cut_costs;
    size_t cut_capacity;
    uint32_t stack[MAX_STACK_FRAMES]; /* functions, innermost first */
};

/* There is no escaping. A space before a final number reads as a second column, and "# " starts a comment. */
static void append_safe_name(struct buffer *out, const char *name)
{
    size_t length = strlen(name), tail = length;
    while (tail > 0 && strchr("0123456789. ", name[tail - 1]))
        tail--;
    for (size_t i = 0; i < length; i++) {
        bool is_risky_space = name[i] == ' ' && (i == 0 || i >= tail || (i == 1 && name[0] == '#'));
        buffer_append(out, is_risky_space ? "_" : name[i] == ';' ? ":" : &name[i], 1);
    }
}

static bool prepare_names(struct folded_writer *writer, const prof_profile *profile)
{
    writer->name_starts = calloc(profile->function_count + 1, sizeof *writer->name_starts);
    for (size_t function = 0; writer->name_starts && function < profile->function_count; function++) {
        append_safe_name(&writer->names, profile->functions[function].name);
        writer->name_starts[function + 1] = writer->names.size;
    }
    return writer->name_starts && !writer->names.failed;
}

static void append_billionths(struct buffer *out, uint64_t weight)
{
    uint64_t fraction = weight % BILLION;
    int decimals = 9;
    for (; decimals > 1 && fraction % 10 == 0; decimals--)
        fraction /= 10;
    buffer_printf(out, "%" PRIu64 ".%0*" PRIu64, weight / BILLION, decimals, fraction);
}

static void write_line(struct folded_writer *writer, const char *prefix, const uint32_t *stack, size_t depth,
                       uint64_t cost)
{
    uint64_t weight = (writer->remainder + cost) / writer->divisor;
    writer->remainder = (writer->remainder + cost) % writer->divisor;
    if (weight == 0)
        return;
    buffer_append_text(writer->out, prefix);
    while (depth-- > 0) {
        const size_t *start = &writer->name_starts[stack[depth]];
        buffer_append(writer->out, writer->names.data + start[0], start[1] - start[0]);
        buffer_append_char(writer->out, depth > 0 ? ';' : ' ');
    }
    if (writer->in_billionths)
        append_billionths(writer->out, weight);
    else
        buffer_printf(writer->out, "%" PRIu64, weight);
    buffer_append_char(writer->out, '\n');
}

static bool add_cut_stack(struct folded_writer *writer, uint64_t cost)
{
    size_t known = writer->cut.count;
    uint32_t index;
    if (!ARRAY_RESERVE(writer->cut_costs, writer->cut_capacity, known + 1) ||
        !table_intern(&writer->cut, writer->stack, &index))
        return false;
    writer->cut_costs[index] = add_capped(index < known ? writer->cut_costs[index] : 0, cost);
    return true;
}

static bool write_stacks(struct folded_writer *writer, const struct call_tree *tree)
{
    for (size_t leaf = ROOT_NODE + 1; leaf < tree->count; leaf++) {
        if (tree->nodes[leaf].self == 0)
            continue;
        size_t node = leaf, depth = 0;
        for (; node != ROOT_NODE && depth < MAX_STACK_FRAMES; node = tree->nodes[node].parent)
            writer->stack[depth++] = tree->nodes[node].function;
        if (node == ROOT_NODE)
            write_line(writer, "", writer->stack, depth, tree->nodes[leaf].self);
        else if (!add_cut_stack(writer, tree->nodes[leaf].self))
            return false;
    }
    const uint32_t *stack = writer->cut.items;
    for (size_t i = 0; i < writer->cut.count; i++, stack += MAX_STACK_FRAMES)
        write_line(writer, TRUNCATED_NAME ";", stack, MAX_STACK_FRAMES, writer->cut_costs[i]);
    return true;
}

prof_status folded_write(const prof_profile *profile, struct buffer *out)
{
    struct call_tree tree;
    prof_status status = call_tree_build(profile, profile->default_metric, 1, &tree);
    if (status != PROF_OK)
        return status;
    enum unit unit = profile->metrics[profile->default_metric].unit;
    uint64_t divisor = unit == UNIT_NANOSECONDS ? 1000 : 1;
    struct folded_writer writer = {.out = out,
                                   .in_billionths = unit == UNIT_BILLIONTHS,
                                   .divisor = divisor,
                                   .remainder = divisor / 2,
                                   .cut.item_size = sizeof writer.stack};
    bool ok = prepare_names(&writer, profile) && write_stacks(&writer, &tree);
    buffer_free(&writer.names);
    free(writer.name_starts);
    table_free(&writer.cut);
    free(writer.cut_costs);
    call_tree_free(&tree);
    return ok ? buffer_status(out) : fail_no_memory();
}
