/* The section on contended locks: for each, where threads waited, and where it was released. */
#include <stdlib.h>
#include <string.h>

#include "formats/text/report.h"
#include "model/metric.h"
#include "model/sites.h"
#include "model/table.h"

#define USUAL_LOCKS 10
#define USUAL_PLACES 5

struct lock_table {
    const struct report *report;
    prof_profile sites;
    const char **lock_of_context; /* NULL where there is none */
    struct ranked *places;        /* scratch space, with room for every frame */
    size_t wait, count, blame;    /* metrics; any may be NO_METRIC */
};

static uint64_t value_at(const struct lock_table *table, size_t metric, size_t sample)
{
    return metric == NO_METRIC ? 0 : table->sites.metrics[metric].values[sample];
}

static const char *lock_at(const struct lock_table *table, size_t sample)
{
    return table->lock_of_context[table->sites.samples[sample].context];
}

/* The key is the waiting, and the tie the number of waits. `locks` has room for one in each context. */
static size_t rank_locks(const struct lock_table *table, struct ranked *locks)
{
    struct table names = {.item_size = sizeof(const char *)};
    for (size_t i = 1; i < table->sites.sample_count; i++) {
        const char *name = lock_at(table, i);
        uint32_t index;
        if (!name)
            continue;
        if (!table_intern(&names, &name, &index)) {
            table->report->out->failed = true;
            break;
        }
        locks[index].name = name;
        locks[index].key = add_capped(locks[index].key, value_at(table, table->wait, i));
        locks[index].tie = add_capped(locks[index].tie, value_at(table, table->count, i));
    }
    size_t count = names.count;
    table_free(&names);
    rank(locks, count);
    return count;
}

/* Fills `places` with a frame for each of the lock's lines, the costliest first, and returns how many there are. */
static size_t rank_places(const struct lock_table *table, const char *lock, size_t metric, uint64_t *total)
{
    const prof_profile *sites = &table->sites;
    struct table lines = {.item_size = sizeof(struct source_line)};
    size_t count = 0;
    for (size_t i = 1; i < sites->sample_count; i++) {
        uint64_t value = lock_at(table, i) == lock ? value_at(table, metric, i) : 0;
        if (value == 0)
            continue;
        uint32_t frame = sites->nodes[sites->samples[i].node].frame, index;
        struct source_line line = {sites->frames[frame].function, sites->frames[frame].line};
        if (!table_intern(&lines, &line, &index)) {
            table->report->out->failed = true;
            break;
        }
        if (index == count)
            table->places[count++] = (struct ranked){.name = sites->functions[line.function].name, .item = frame};
        table->places[index].key = add_capped(table->places[index].key, value);
        *total = add_capped(*total, value);
    }
    table_free(&lines);
    rank(table->places, count);
    return count;
}

static void add_places(const struct lock_table *table, struct grid *grid, const char *lock, size_t metric,
                       const char *role)
{
    uint64_t total = 0;
    size_t count = rank_places(table, lock, metric, &total);
    size_t shown = report_rows(table->report, USUAL_PLACES, count);
    for (const struct ranked *place = table->places; place < table->places + shown; place++) {
        const struct frame *frame = &table->sites.frames[place->item];
        grid_cell(grid, place == table->places ? role : "");
        grid_cell(grid, format_duration(place->key).text);
        grid_share(grid, place->key, total);
        report_finish_row(table->report, grid, frame->function, frame->line);
    }
    if (shown == count)
        return;
    uint64_t rest = 0;
    for (size_t i = shown; i < count; i++)
        rest = add_capped(rest, table->places[i].key);
    grid_cell(grid, "");
    grid_cell(grid, format_duration(rest).text);
    grid_share(grid, rest, total);
    buffer_printf(grid_last_cell(grid), "... and %s more", format_count(count - shown).text);
    grid_end_row(grid);
}

static void write_lock(const struct lock_table *table, const struct ranked *lock)
{
    struct buffer *out = table->report->out;
    buffer_printf(out, "  %s: %s of waiting (%s)", lock->name, format_duration(lock->key).text,
                  format_percent(lock->key, profile_sum(&table->sites, table->wait)).text);
    if (lock->tie)
        buffer_printf(out, " in %s wait%s", format_count(lock->tie).text, plural(lock->tie));
    buffer_append_char(out, '\n');
    struct grid grid = {0};
    grid_cell(&grid, "           ");
    grid_cell(&grid, "total");
    grid_cell(&grid, "percent");
    grid_finish_row(&grid, PLACE_HEADER);
    add_places(table, &grid, lock->name, table->wait, "waiters");
    add_places(table, &grid, lock->name, table->blame, "holders");
    report_grid(table->report, &grid);
}

static void write_table(const struct lock_table *table, struct ranked *locks)
{
    const prof_profile *profile = &table->sites;
    for (size_t i = 0; i < profile->context_count; i++)
        for (uint32_t label = 0; label < profile->contexts[i].label_count; label++)
            if (strcmp(profile->contexts[i].labels[label].key, LOCK_KEY) == 0)
                table->lock_of_context[i] = profile->contexts[i].labels[label].value;
    size_t count = rank_locks(table, locks), shown = report_rows(table->report, USUAL_LOCKS, count);
    if (count)
        report_title(table->report, "Contended locks: where threads waited, and where the holders let go");
    for (size_t i = 0; i < shown; i++) {
        buffer_append_text(table->report->out, i ? "\n" : "");
        write_lock(table, &locks[i]);
    }
    report_rest(table->report, count - shown);
}

void write_locks(const struct report *report)
{
    const prof_profile *profile = report->profile;
    struct lock_table table = {
        .report = report,
        .wait = profile_metric_index(profile, PROF_METRIC_LOCK_WAIT),
        .count = profile_metric_index(profile, PROF_METRIC_LOCK_COUNT),
        .blame = profile_metric_index(profile, PROF_METRIC_LOCK_BLAME),
    };
    if (table.blame == NO_METRIC)
        return;
    table.lock_of_context = report_allocate(report, profile->context_count, sizeof *table.lock_of_context);
    table.places = report_allocate(report, profile->frame_count, sizeof *table.places);
    struct ranked *locks = report_allocate(report, profile->context_count, sizeof *locks);
    if (table.lock_of_context && table.places && locks && report_check(report, sites_charge(profile, &table.sites)))
        write_table(&table, locks);
    sites_free(&table.sites);
    free(table.lock_of_context);
    free(table.places);
    free(locks);
}
