/* usage: sqlite work|idle [profiled]. Profiled, it prints the bytes and blocks that were allocated and are live, and
 * the peak. */
#include <inttypes.h>
#include <prof.h>
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char queries[] =
    "CREATE TABLE orders AS WITH RECURSIVE ids(id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM ids WHERE id < 5000)"
    " SELECT id, id * 7919 % 97 AS customer, printf('item %x', id * 104729) AS item FROM ids;"
    "CREATE INDEX by_item ON orders (item);"
    "SELECT customer, group_concat(upper(item)) FROM orders GROUP BY customer ORDER BY 2;"
    "DELETE FROM orders WHERE item LIKE '%a%'";

static sqlite3 *database; /* left open, so that there are live blocks */

int main(int count, char **arguments)
{
    prof_profile *profile = NULL;
    if (count > 2 && prof_start(&PROF_OPTIONS(.collect = PROF_COLLECT_HEAP, .heap_interval = 1, .result = &profile)))
        return EXIT_FAILURE;
    if (count > 1 && strcmp(arguments[1], "work") == 0 &&
        (sqlite3_open(":memory:", &database) || sqlite3_exec(database, queries, NULL, NULL, NULL)))
        return EXIT_FAILURE;
    if (count > 2 && prof_stop() != PROF_OK)
        return EXIT_FAILURE;
    static const prof_metric metrics[] = {PROF_METRIC_ALLOC_BYTES, PROF_METRIC_ALLOC_COUNT, PROF_METRIC_LIVE_BYTES,
                                          PROF_METRIC_LIVE_COUNT, PROF_METRIC_PEAK_BYTES};
    for (size_t index = 0; profile && index < sizeof metrics / sizeof *metrics; index++) {
        uint64_t value = 0;
        prof_profile_total(profile, NULL, metrics[index], &value);
        printf("%" PRIu64 "\n", value);
    }
    prof_profile_free(profile);
    return EXIT_SUCCESS;
}
