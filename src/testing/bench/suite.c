#include "testing/bench/suite.h"

#include <regex.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/nearest.h"

/* Constructors add to it, and the loader runs those one at a time. */
static prof_bench_definition_ *definitions;

static bool comes_before(const prof_bench_definition_ *one, const prof_bench_definition_ *other)
{
    int order = strcmp(one->file, other->file);
    return order < 0 || (order == 0 && one->line <= other->line);
}

/* Kept in order, since that of constructors changes with the linker and with LTO. */
void prof_bench_register_(prof_bench_definition_ *definition)
{
    prof_bench_definition_ **link = &definitions;
    while (*link && comes_before(*link, definition))
        link = &(*link)->next;
    definition->next = *link;
    *link = definition;
}

static size_t count_instances(const prof_bench_definition_ *definition)
{
    return definition->size_count > 0 ? definition->size_count : 1;
}

static prof_status add_instance(struct suite *suite, const prof_bench_definition_ *definition, size_t instance)
{
    char *name;
    if ((definition->size_count > 0 ? asprintf(&name, "%s/%zu", definition->name, definition->sizes[instance])
                                    : asprintf(&name, "%s", definition->name)) < 0)
        return fail_no_memory();
    struct benchmark *added = &suite->benchmarks[suite->count++];
    *added = benchmark_named(name);
    added->definition = definition;
    added->instance = instance;
    for (const struct benchmark *earlier = suite->benchmarks; earlier < added; earlier++) {
        if (strcmp(earlier->name, name) == 0)
            return fail(PROF_ERR_INVALID, "Two benchmarks are called %s: at %s:%zu and at %s:%zu", name,
                        earlier->definition->file, earlier->definition->line, definition->file, definition->line);
    }
    return PROF_OK;
}

static prof_status add_all(struct suite *suite)
{
    size_t count = 0;
    for (const prof_bench_definition_ *definition = definitions; definition; definition = definition->next)
        count += count_instances(definition);
    if (count == 0)
        return fail(PROF_ERR_INVALID, "The program has no PROF_BENCH. If they are in a static library, link it whole");
    suite->benchmarks = calloc(count, sizeof *suite->benchmarks);
    prof_status status = suite->benchmarks ? PROF_OK : fail_no_memory();
    for (const prof_bench_definition_ *definition = definitions; definition; definition = definition->next) {
        for (size_t i = 0; i < count_instances(definition) && status == PROF_OK; i++)
            status = add_instance(suite, definition, i);
    }
    return status;
}

static prof_status fail_no_match(const struct suite *suite, const char *filter)
{
    struct nearest nearest = {.word = filter};
    for (size_t i = 0; i < suite->count; i++)
        nearest_offer(&nearest, suite->benchmarks[i].definition->name);
    if (nearest.best)
        return fail(PROF_ERR_INVALID, "No benchmark matches '%s'; did you mean '%s'?", filter, nearest.best);
    return fail(PROF_ERR_INVALID, "No benchmark matches '%s'; --list prints their names", filter);
}

static prof_status mark_matches(const struct suite *suite, const char *filter, bool *is_chosen)
{
    regex_t pattern;
    int error = regcomp(&pattern, filter, REG_EXTENDED | REG_NOSUB);
    if (error) {
        char reason[100];
        regerror(error, &pattern, reason, sizeof reason);
        return fail(PROF_ERR_INVALID, "The filter '%s' is not a regular expression: %s", filter, reason);
    }
    bool any = false;
    for (size_t i = 0; i < suite->count; i++) {
        if (regexec(&pattern, suite->benchmarks[i].name, 0, NULL, 0) == 0)
            any = is_chosen[i] = true;
    }
    regfree(&pattern);
    return any ? PROF_OK : fail_no_match(suite, filter);
}

static void keep_chosen(struct suite *suite, const bool *is_chosen)
{
    size_t kept = 0;
    for (size_t i = 0; i < suite->count; i++) {
        struct benchmark benchmark = suite->benchmarks[i];
        if (suite->flags->filter_count > 0 && !is_chosen[i]) {
            benchmark_free(&benchmark);
            continue;
        }
        if (kept > 0) {
            const struct benchmark *last = &suite->benchmarks[kept - 1];
            benchmark.family = last->family + (last->definition != benchmark.definition);
        }
        suite->benchmarks[kept++] = benchmark;
    }
    suite->count = kept;
}

prof_status suite_choose(const struct bench_flags *flags, struct suite *suite)
{
    *suite = (struct suite){.flags = flags};
    prof_status status = add_all(suite);
    if (status != PROF_OK)
        return status;
    bool *is_chosen = calloc(suite->count + 1, sizeof *is_chosen);
    if (!is_chosen)
        return fail_no_memory();
    for (size_t i = 0; i < flags->filter_count && status == PROF_OK; i++)
        status = mark_matches(suite, flags->filters[i], is_chosen);
    if (status == PROF_OK)
        keep_chosen(suite, is_chosen);
    free(is_chosen);
    return status;
}

prof_status suite_fit_complexities(struct suite *suite)
{
    struct sized_cost *points = calloc(suite->count, sizeof *points);
    if (!points)
        return fail_no_memory();
    const struct benchmark *end = suite->benchmarks + suite->count;
    for (struct benchmark *each = suite->benchmarks; each < end;) {
        struct benchmark *first = NULL;
        size_t count = 0;
        for (size_t family = each->family; each < end && each->family == family; each++) {
            if (each->failed || each->definition->size_count == 0)
                continue;
            first = first ? first : each;
            points[count++] = (struct sized_cost){(double)each->definition->sizes[each->instance],
                                                  suite->flags->instructions ? each->instructions : each->wall.median};
        }
        if (first)
            first->complexity = complexity_fit(points, count, suite->flags->instructions);
    }
    free(points);
    return PROF_OK;
}

void suite_free(struct suite *suite)
{
    for (size_t i = 0; i < suite->count; i++)
        benchmark_free(&suite->benchmarks[i]);
    free(suite->benchmarks);
}
