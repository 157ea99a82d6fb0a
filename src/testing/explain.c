/* The message for a budget that failed. */
#include "formats/values.h"
#include "model/metric.h"
#include "testing/budget.h"

/* The parts of a message stay under Check's limit together. */
#define NAME_BYTES 200
#define CAUSE_BYTES 1200
#define NOTE_BYTES 400
#define SHOWN_NOTES 4

/* Rounded figures could show a value that is over its limit as equal to it. */
static void append_amount(struct buffer *out, const struct budget *budget, uint64_t amount)
{
    enum unit unit = metric_unit(budget->metric);
    buffer_append_text(out, unit == UNIT_NANOSECONDS ? format_duration(amount).text : format_count(amount).text);
}

/* "calls of compare must be at most 20,000" */
static void append_budget(struct buffer *out, const struct budget *budget)
{
    buffer_printf(out, "%s of ", metric_name(budget->metric));
    buffer_append_clipped(out, budget->function ? budget->function : "the whole profile", NAME_BYTES);
    buffer_append_text(out, " must be at most ");
    if (budget->is_share)
        buffer_printf(out, "%g%%", budget->percent);
    else
        append_amount(out, budget, budget->limit);
}

static void append_excess(struct buffer *out, const struct budget *budget)
{
    const struct attribution *attribution = &budget->attribution;
    buffer_append_text(out, ", and is ");
    if (budget->is_share)
        buffer_printf(out, "%s, or ", format_percent(attribution->spent, attribution->total).text);
    append_amount(out, budget, attribution->spent);
    if (budget->is_share) {
        buffer_append_text(out, " of ");
        append_amount(out, budget, attribution->total);
    }
    if (budget->interval.is_estimate) {
        uint64_t low = (uint64_t)budget->interval.low, high = (uint64_t)budget->interval.high;
        buffer_printf(out, " (99%% interval: %s to %s)",
                      (budget->is_share ? format_percent(low, attribution->total) : format_duration(low)).text,
                      (budget->is_share ? format_percent(high, attribution->total) : format_duration(high)).text);
    }
    top_stacks_append(out, attribution);
}

/* The notes tell of a collector that was left out, or of memory that ran short. */
static void append_doubt(struct buffer *out, const struct budget *budget)
{
    buffer_append_text(out, ". ");
    buffer_append_clipped(out, prof_last_error(), CAUSE_BYTES);
    for (size_t index = 0; budget->profile && index < budget->profile->note_count && index < SHOWN_NOTES; index++) {
        buffer_append_text(out, "\n  Note: ");
        buffer_append_clipped(out, budget->profile->notes[index], NOTE_BYTES);
    }
}

void budget_explain(const struct budget *budget, prof_status status)
{
    struct buffer text = {0};
    const char *verdict = status == PROF_ERR_OVER_BUDGET ? "Over budget" : "Can't check the budget";
    append_budget(&text, budget);
    (status == PROF_ERR_OVER_BUDGET ? append_excess : append_doubt)(&text, budget);
    set_error("%s: %s", verdict, text.failed ? "out of memory for the details" : buffer_text(&text));
    buffer_free(&text);
}
