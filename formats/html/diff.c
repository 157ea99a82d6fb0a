#include "formats/html/diff.h"

#include "formats/json.h"

static void write_weights(const struct diff *diff, const char *key, enum diff_cost cost, struct buffer *out)
{
    json_open(out, key, '[');
    for (size_t function = 0; function < diff->pair->function_count; function++) {
        struct change change = diff_change(diff, diff->summary.function_costs, function, cost);
        json_real(out, NULL, change.old.weight);
        json_real(out, NULL, change.new.weight);
    }
    json_close(out, ']');
}

void html_write_noise(const struct diff *diff, bool all, struct buffer *out)
{
    json_open(out, "diff", '{');
    json_bool(out, "all", all);
    json_bool(out, "exact", diff_is_exact(diff));
    json_string(out, "verdict", diff_verdict(diff) ?: "");
    json_real(out, "z", diff->z);
    json_open(out, "passes", '[');
    json_real(out, NULL, diff->passes[DIFF_OLD]);
    json_real(out, NULL, diff->passes[DIFF_NEW]);
    json_close(out, ']');
    json_open(out, "warnings", '[');
    for (size_t i = 0; i < diff->pair->note_count; i++)
        json_string(out, NULL, diff->pair->notes[i]);
    json_close(out, ']');
    write_weights(diff, "self", DIFF_SELF, out);
    write_weights(diff, "total", DIFF_TOTAL, out);
    json_close(out, '}');
}
