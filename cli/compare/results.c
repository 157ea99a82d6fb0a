#include "cli/compare/results.h"

#include <math.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/pool.h"
#include "cli/compare/json_text.h"
#include "testing/bench/suite.h"

#define LONGEST_NS 1e18

static const cJSON *member(const cJSON *object, const char *key)
{
    return cJSON_IsObject(object) ? cJSON_GetObjectItemCaseSensitive(object, key) : NULL;
}

static const char *text_member(const cJSON *object, const char *key)
{
    return cJSON_GetStringValue(member(object, key));
}

/* NaN unless it is a number that is neither negative nor absurd. */
static double amount_member(const cJSON *object, const char *key)
{
    const cJSON *value = member(object, key);
    return value && cJSON_IsNumber(value) && value->valuedouble >= 0 && value->valuedouble <= LONGEST_NS
               ? value->valuedouble
               : NAN;
}

static bool text_member_is(const cJSON *object, const char *key, const char *wanted)
{
    const char *text = text_member(object, key);
    return text && strcmp(text, wanted) == 0;
}

/* `*kept` is unchanged if `text` is NULL. */
static prof_status keep_text(struct results *results, const char *text, const char **kept)
{
    if (text)
        *kept = pool_text(&results->strings, text, strlen(text));
    return text && !*kept ? fail_no_memory() : PROF_OK;
}

/* NOLINTNEXTLINE(readability-function-size): uthash's macros */
struct result *results_find(const struct results *results, const char *name)
{
    struct result *found;
    HASH_FIND_STR(results->by_name, name, found);
    return found;
}

/* NOLINTNEXTLINE(readability-function-size): uthash's macros */
static prof_status find_or_add(struct results *results, const char *given_name, struct result **result)
{
    const char *name = pool_text(&results->strings, given_name, strlen(given_name));
    *result = name ? results_find(results, name) : NULL;
    if (*result)
        return PROF_OK;
    struct result *added = name ? calloc(1, sizeof *added) : NULL;
    if (!added)
        return fail_no_memory();
    added->name = name;
    added->family = NAN;
    HASH_ADD_KEYPTR(hh, results->by_name, name, strlen(name), added);
    if (!HASH_WAS_ADDED(added)) {
        free(added);
        return fail_no_memory();
    }
    *result = added;
    return PROF_OK;
}

/* ---- Google Benchmark's part ---- */

static prof_status read_unit(const cJSON *row, double *ns)
{
    static const char *const units[] = {"ns", "us", "ms", "s"};
    *ns = 1;
    for (size_t i = 0; i < ARRAY_LENGTH(units); i++, *ns *= 1000) {
        if (text_member_is(row, "time_unit", units[i]))
            return PROF_OK;
    }
    return fail(PROF_ERR_INVALID, "its \"time_unit\" is not ns, us, ms or s");
}

static prof_status read_cost(struct results *results, const cJSON *row, struct result *result)
{
    bool is_counted = member(row, "instructions") && !member(row, "real_time");
    const char *key = is_counted ? "instructions" : results->clock == BENCHMARK_CPU ? "cpu_time" : "real_time";
    if (!member(row, key))
        return fail(PROF_ERR_INVALID, "it has no \"%s\"", key);
    *(is_counted ? &results->has_instructions : &results->has_times) = true;
    if (results->has_instructions && results->has_times)
        return fail(PROF_ERR_INVALID, "some rows have times, and others instructions");
    double unit = 1, cost = amount_member(row, key);
    prof_status status = is_counted ? PROF_OK : read_unit(row, &unit);
    if (status != PROF_OK)
        return status;
    if (isnan(cost)) {
        result->failure = is_counted ? "Its count is negative, infinite or not a number"
                                     : "A repetition's time is negative, infinite or not a number";
        return PROF_OK;
    }
    if (is_counted && result->count > 0 && result->costs[0] != cost)
        result->failure = "It has two different counts; make the file again";
    if (!ARRAY_RESERVE(result->costs, result->capacity, result->count + 1))
        return fail_no_memory();
    result->costs[result->count++] = cost * unit;
    return PROF_OK;
}

/* Google Benchmark lets two have one name. Taken for repetitions of one, each would hide a change in the other. */
static void check_family(const cJSON *row, struct result *result)
{
    double family = amount_member(row, "family_index");
    if (islessgreater(family, result->family))
        result->failure = "Two benchmarks have this name; rename one";
    result->family = family;
}

static prof_status read_repetition(struct results *results, const cJSON *row, const char *name)
{
    struct result *result;
    prof_status status = find_or_add(results, name, &result);
    if (status != PROF_OK)
        return status;
    check_family(row, result);
    bool has_error = cJSON_IsTrue(member(row, "error_occurred"));
    if (!has_error && !cJSON_IsTrue(member(row, "skipped")))
        return read_cost(results, row, result);
    const char *reason = text_member(row, has_error ? "error_message" : "skip_message");
    return keep_text(results, reason && *reason ? reason : "No reason was given", &result->failure);
}

static prof_status read_row(struct results *results, const cJSON *row)
{
    const char *name = text_member(row, "name"), *run_name = text_member(row, "run_name");
    if (!name || !*name)
        return fail(PROF_ERR_INVALID, "it has no \"name\"");
    if (!text_member_is(row, "run_type", "aggregate"))
        return read_repetition(results, row, name);
    /* Only that the benchmark exists, in case its repetitions were left out. A fit of complexity has no median. */
    struct result *result;
    return run_name && text_member_is(row, "aggregate_name", "median") ? find_or_add(results, run_name, &result)
                                                                       : PROF_OK;
}

static prof_status read_machine(struct results *results, const cJSON *context)
{
    struct machine *machine = &results->machine;
    machine->cpu_count = fmax(amount_member(context, "num_cpus"), 0);
    machine->mhz = fmax(amount_member(context, "mhz_per_cpu"), 0);
    machine->cache_bytes = 0;
    const cJSON *cache, *caches = member(context, "caches");
    cJSON_ArrayForEach(cache, caches)
        machine->cache_bytes = fmax(machine->cache_bytes, amount_member(cache, "size"));
    return keep_text(results, text_member(context, "host_name"), &machine->host);
}

static prof_status read_each(struct results *results, const cJSON *object, const char *path,
                             prof_status (*read)(struct results *, const cJSON *))
{
    const cJSON *item, *list = member(object, "benchmarks");
    if (!cJSON_IsArray(list))
        return fail(PROF_ERR_INVALID, "it has no list called \"%s\", as the results of benchmarks do", path);
    size_t index = 0;
    cJSON_ArrayForEach(item, list) {
        prof_status status = read(results, item);
        if (status != PROF_OK)
            return fail(status, "%s[%zu]: %s", path, index, prof_last_error());
        index++;
    }
    return PROF_OK;
}

/* ---- Our additions ---- */

static int compare_names(const void *one, const void *other)
{
    return strcmp(((const struct function_share *)one)->name, ((const struct function_share *)other)->name);
}

/* Functions are matched by name alone, since two builds rarely have their sources in the same folder. */
static void merge_duplicates(struct result *result)
{
    struct function_share *functions = result->functions;
    qsort(functions, result->function_count, sizeof *functions, compare_names);
    size_t kept = 0;
    for (size_t i = 0; i < result->function_count; i++) {
        if (kept > 0 && compare_names(&functions[kept - 1], &functions[i]) == 0)
            functions[kept - 1].self += functions[i].self;
        else
            functions[kept++] = functions[i];
    }
    result->function_count = kept;
}

static prof_status read_function(struct results *results, const cJSON *item, struct function_share *function)
{
    const char *key = results->has_instructions ? "self_instructions" : "self_ns";
    *function = (struct function_share){.caller = "", .self = amount_member(item, key)};
    if (!text_member(item, "name") || isnan(function->self))
        return fail(PROF_ERR_INVALID, "it needs a \"name\", and %s in \"%s\"",
                    results->has_instructions ? "a count" : "a time", key);
    prof_status status = keep_text(results, text_member(item, "name"), &function->name);
    return status == PROF_OK ? keep_text(results, text_member(item, "caller"), &function->caller) : status;
}

static prof_status read_functions(struct results *results, const cJSON *list, struct result *result)
{
    free(result->functions);
    result->function_count = 0;
    result->functions = calloc((size_t)cJSON_GetArraySize(list) + 1, sizeof *result->functions);
    if (!result->functions)
        return fail_no_memory();
    const cJSON *item;
    cJSON_ArrayForEach(item, list) {
        prof_status status = read_function(results, item, &result->functions[result->function_count]);
        if (status != PROF_OK)
            return fail(status, "functions[%zu]: %s", result->function_count, prof_last_error());
        result->function_count++;
    }
    merge_duplicates(result);
    return PROF_OK;
}

static prof_status read_addition(struct results *results, const cJSON *item)
{
    const char *name = text_member(item, "name");
    if (!name)
        return fail(PROF_ERR_INVALID, "it has no \"name\"");
    struct result *result = results_find(results, name);
    if (!result)
        return PROF_OK; /* a tool that knows only Google's part has taken its rows out */
    result->optimised_away = cJSON_IsTrue(member(item, "optimised_away"));
    double cpu_ns = amount_member(item, "cpu_ns");
    if (results->clock == BENCHMARK_OWN && cJSON_IsFalse(member(item, "waits")) && result->count > 0 && !isnan(cpu_ns))
        result->costs[result->count - 1] = cpu_ns;
    const cJSON *functions = member(item, "functions");
    if (!cJSON_IsArray(functions))
        return PROF_OK;
    result->sample_count = fmax(amount_member(item, "samples"), 1);
    return read_functions(results, functions, result);
}

static prof_status read_additions(struct results *results, const cJSON *additions)
{
    double version = amount_member(additions, "version");
    if (!(version >= 1))
        return fail(PROF_ERR_INVALID, "libprof: it has no \"version\"");
    results->is_of_later_release = version > BENCH_JSON_VERSION;
    if (results->is_of_later_release)
        return PROF_OK;
    struct machine *machine = &results->machine;
    const char *const keys[] = {"cpu_model", "compiler", "libc", "architecture"};
    const char **facts[] = {&machine->cpu_model, &machine->compiler, &machine->libc, &machine->architecture};
    prof_status status = PROF_OK;
    for (size_t i = 0; i < ARRAY_LENGTH(keys) && status == PROF_OK; i++)
        status = keep_text(results, text_member(additions, keys[i]), facts[i]);
    return status == PROF_OK ? read_each(results, additions, "libprof.benchmarks", read_addition) : status;
}

prof_status results_read(struct results *results, const char *text, size_t size, const char *source)
{
    for (struct result *earlier = results->by_name; earlier; earlier = earlier->hh.next)
        earlier->family = NAN; /* each run numbers only those that it was asked for */
    cJSON *root;
    prof_status status = json_text_parse(text, size, &root);
    if (status == PROF_OK && amount_member(member(root, "context"), "json_schema_version") > 1)
        status = fail(PROF_ERR_INVALID, "its \"json_schema_version\" is over 1, the latest that this release reads");
    if (status == PROF_OK)
        status = read_each(results, root, "benchmarks", read_row);
    if (status == PROF_OK)
        status = read_machine(results, member(root, "context"));
    if (status == PROF_OK && member(root, "libprof"))
        status = read_additions(results, member(root, "libprof"));
    cJSON_Delete(root);
    return status == PROF_OK ? PROF_OK : fail(status, "%s: %s", source, prof_last_error());
}

void results_free(struct results *results)
{
    struct result *result = results->by_name;
    HASH_CLEAR(hh, results->by_name);
    while (result) {
        struct result *next = result->hh.next;
        free(result->costs);
        free(result->functions);
        free(result);
        result = next;
    }
    pool_free(&results->strings);
}
