/*
 * Fuzzes `prof compare` on files: the input is the two sides, parted by a zero byte, or else is both.
 *
 * Seeds: tests/fuzz/benchmark_json.seed tests/cli/samples/google-aggregates.json tests/cli/samples/libprof-1-old.json
 * Link: cli/compare/blame.c cli/compare/comparison.c cli/compare/json_text.c cli/compare/rank_test.c
 * Link: cli/compare/report.c cli/compare/results.c cli/compare/growth.c cli/compare/writer.c
 * Link: -I/usr/include/cjson -lcjson
 */
#include <stdlib.h>

#include "cli/compare/comparison.h"

static void judge_and_report(struct comparison *comparison)
{
    struct buffer report = {0};
    if (comparison_list(comparison) == PROF_ERR_INVALID)
        return;
    if (comparison_judge(comparison) != PROF_OK)
        abort();
    comparison_append_report(comparison, &(struct report_writer){.out = &report});
    comparison_append_report(comparison, &(struct report_writer){.out = &report, .is_markdown = true});
    if (strlen(buffer_text(&report)) != report.size || strchr(buffer_text(&report), '\033'))
        abort();
    buffer_free(&report);
    for (size_t i = 0; i < comparison->count; i++) {
        if (comparison->changes[i].chance < 0 || comparison->changes[i].chance > 1)
            abort();
    }
}

int LLVMFuzzerTestOneInput(const char *data, size_t size)
{
    size_t old_size = strnlen(data, size), new_start = old_size < size ? old_size + 1 : 0;
    struct comparison comparison = {.threshold = 0.05, .sides[NEW].clock = BENCHMARK_OWN, .is_in_turns = size % 2};
    if (results_read(&comparison.sides[OLD], data, old_size, "old") == PROF_OK &&
        results_read(&comparison.sides[NEW], data + new_start, size - new_start, "new") == PROF_OK)
        judge_and_report(&comparison);
    comparison_free(&comparison);
    return 0;
}
