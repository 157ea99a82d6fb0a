/* A suite's results for programs. What Google Benchmark's layout has no place for stands under "libprof". */
#include "formats/json.h"

#include <gnu/libc-version.h>
#include <math.h>

#include "testing/bench/machine.h"
#include "testing/bench/suite.h"

#ifdef __OPTIMIZE__
#define BUILD_TYPE "release"
#else
#define BUILD_TYPE "debug"
#endif

struct times {
    double wall, cpu;
};

static void open_row(struct buffer *out, const struct benchmark *benchmark, const char *aggregate)
{
    struct buffer name = {0};
    buffer_printf(&name, "%s%s%s", benchmark->name, aggregate ? "_" : "", aggregate ? aggregate : "");
    out->failed |= name.failed;
    json_new_line(out);
    json_open(out, NULL, '{');
    json_string(out, "name", buffer_text(&name));
    json_number(out, "family_index", benchmark->family);
    json_number(out, "per_family_instance_index", benchmark->instance);
    json_string(out, "run_name", benchmark->name);
    json_string(out, "run_type", aggregate ? "aggregate" : "iteration");
    json_number(out, "repetitions",
                benchmark->failed || benchmark->counted_iterations ? 1 : benchmark->repetition_count);
    json_number(out, "threads", 1);
    buffer_free(&name);
}

static void close_row(struct buffer *out, uint64_t iterations, struct times times)
{
    json_number(out, "iterations", iterations);
    json_real(out, "real_time", times.wall);
    json_real(out, "cpu_time", times.cpu);
    json_string(out, "time_unit", "ns");
    json_close(out, '}');
}

static void append_counters(struct buffer *out, const struct benchmark *benchmark, double wall_ns)
{
    if (benchmark->bytes && wall_ns > 0)
        json_real(out, "bytes_per_second", (double)benchmark->bytes * 1e9 / wall_ns);
    if (benchmark->items && wall_ns > 0)
        json_real(out, "items_per_second", (double)benchmark->items * 1e9 / wall_ns);
    if (!isnan(benchmark->allocations))
        json_real(out, "allocs_per_iter", benchmark->allocations);
    if (!isnan(benchmark->peak_bytes))
        json_number(out, "max_bytes_used", (uint64_t)benchmark->peak_bytes);
}

static void append_aggregate(struct buffer *out, const struct benchmark *benchmark, const char *name,
                             struct times times)
{
    open_row(out, benchmark, name);
    json_string(out, "aggregate_name", name);
    json_string(out, "aggregate_unit", strcmp(name, "cv") == 0 ? "percentage" : "time");
    if (strcmp(name, "mean") == 0 || strcmp(name, "median") == 0)
        append_counters(out, benchmark, times.wall);
    close_row(out, benchmark->repetition_count, times);
}

static void append_aggregates(struct buffer *out, const struct benchmark *benchmark)
{
    const struct repetition *first = benchmark->repetitions, *end = first + benchmark->repetition_count;
    double count = (double)benchmark->repetition_count;
    struct times mean = {0}, variance = {0};
    for (const struct repetition *each = first; each < end; each++) {
        mean.wall += each->wall_ns / count;
        mean.cpu += each->cpu_ns / count;
    }
    for (const struct repetition *each = first; each < end; each++) {
        variance.wall += pow(each->wall_ns - mean.wall, 2) / (count - 1);
        variance.cpu += pow(each->cpu_ns - mean.cpu, 2) / (count - 1);
    }
    struct times deviation = {sqrt(variance.wall), sqrt(variance.cpu)};
    struct times variation = {mean.wall > 0 ? deviation.wall / mean.wall : 0,
                              mean.cpu > 0 ? deviation.cpu / mean.cpu : 0};
    append_aggregate(out, benchmark, "mean", mean);
    append_aggregate(out, benchmark, "median", (struct times){benchmark->wall.median, benchmark->cpu.median});
    append_aggregate(out, benchmark, "stddev", deviation);
    append_aggregate(out, benchmark, "cv", variation);
}

static void append_rows(struct buffer *out, const struct benchmark *benchmark)
{
    if (benchmark->failed) {
        open_row(out, benchmark, NULL);
        json_number(out, "repetition_index", 0);
        json_bool(out, "error_occurred", true);
        json_string(out, "error_message", buffer_text(&benchmark->failure));
        close_row(out, 0, (struct times){0});
        return;
    }
    if (benchmark->counted_iterations) {
        open_row(out, benchmark, NULL);
        json_number(out, "iterations", benchmark->counted_iterations);
        json_real(out, "instructions", benchmark->instructions);
        json_close(out, '}');
    }
    for (size_t i = 0; i < benchmark->repetition_count; i++) {
        const struct repetition *repetition = &benchmark->repetitions[i];
        open_row(out, benchmark, NULL);
        json_number(out, "repetition_index", i);
        append_counters(out, benchmark, repetition->wall_ns);
        close_row(out, repetition->iterations, (struct times){repetition->wall_ns, repetition->cpu_ns});
    }
    if (benchmark->repetition_count > 1)
        append_aggregates(out, benchmark);
}

static void append_profile(struct buffer *out, const struct benchmark *benchmark)
{
    if (!benchmark->counted_iterations)
        json_number(out, "samples", benchmark->sample_count);
    json_open(out, "functions", '[');
    for (const struct function_cost *cost = benchmark->costs; cost < benchmark->costs + benchmark->cost_count; cost++) {
        json_new_line(out);
        json_open(out, NULL, '{');
        json_string(out, "name", cost->name);
        json_string(out, "file", cost->file);
        json_string(out, "caller", cost->caller);
        json_real(out, benchmark->counted_iterations ? "self_instructions" : "self_ns", cost->self);
        json_close(out, '}');
    }
    json_close(out, ']');
}

static void append_timing(struct buffer *out, const struct benchmark *benchmark)
{
    json_real(out, "wall_ns", benchmark->wall.median);
    json_real(out, "wall_low_ns", benchmark->wall.low);
    json_real(out, "wall_high_ns", benchmark->wall.high);
    json_real(out, "cpu_ns", benchmark->cpu.median);
    json_real(out, "allocations", benchmark->allocations);
    json_real(out, "allocated_bytes", benchmark->allocated_bytes);
    json_real(out, "peak_bytes", benchmark->peak_bytes);
    json_number(out, "outliers", benchmark->wall.outliers);
    json_bool(out, "waits", benchmark_waits(benchmark));
    json_bool(out, "noisy", benchmark->noisy);
}

static void append_additions(struct buffer *out, const struct benchmark *benchmark)
{
    json_new_line(out);
    json_open(out, NULL, '{');
    json_string(out, "name", benchmark->name);
    if (benchmark->counted_iterations)
        json_real(out, "instructions", benchmark->instructions);
    else
        append_timing(out, benchmark);
    if (benchmark->complexity != COMPLEXITY_UNKNOWN)
        json_string(out, "complexity", complexity_name(benchmark->complexity));
    json_bool(out, "optimised_away", benchmark->optimised_away);
    json_open(out, "warnings", '[');
    FOR_EACH_WARNING(warning, benchmark)
        json_string(out, NULL, warning);
    json_close(out, ']');
    if (benchmark->costs)
        append_profile(out, benchmark);
    json_close(out, '}');
}

/* What instruction counts depend on, besides the source. */
static void append_toolchain(struct buffer *out, const prof_bench_definition_ *definition)
{
    if (definition->size > offsetof(prof_bench_definition_, compiler))
        json_string(out, "compiler", definition->compiler);
    json_string(out, "libc", gnu_get_libc_version());
    machine_append_architecture(out);
}

void suite_append_json(const struct suite *suite, struct buffer *out)
{
    json_open(out, NULL, '{');
    json_open(out, "context", '{');
    machine_append_context(out);
    json_string(out, "library_version", "libprof " PROF_VERSION);
    json_string(out, "library_build_type", BUILD_TYPE);
    json_number(out, "json_schema_version", 1);
    json_close(out, '}');

    json_new_line(out);
    json_open(out, "benchmarks", '[');
    for (size_t i = 0; i < suite->count; i++)
        append_rows(out, &suite->benchmarks[i]);
    json_close(out, ']');

    json_new_line(out);
    json_open(out, "libprof", '{');
    json_number(out, "version", BENCH_JSON_VERSION);
    machine_append_cpu_model(out);
    append_toolchain(out, suite->benchmarks[0].definition);
    json_open(out, "benchmarks", '[');
    for (size_t i = 0; i < suite->count; i++) {
        if (!suite->benchmarks[i].failed)
            append_additions(out, &suite->benchmarks[i]);
    }
    buffer_append_text(out, "]}}\n");
}
