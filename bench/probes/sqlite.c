/*
 * usage: sqlite ROWS [OUTPUT [OPTION]]
 *
 * With an output, every function has a probe. OPTION is a switch to turn on.
 * Prints the nanoseconds of the queries, and those of starting the session and pausing it.
 */
#include <prof.h>
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>

#include "runtime/clock.h"

static void execute(sqlite3 *database, const char *statement)
{
    if (sqlite3_exec(database, statement, NULL, NULL, NULL) != SQLITE_OK)
        abort();
}

__attribute__((noinline)) static void run_queries(long rows)
{
    sqlite3 *database;
    char insert[256];
    snprintf(insert, sizeof insert,
             "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < %ld) "
             "INSERT INTO orders SELECT i, 'customer ' || (i * 7919 %% 5000), i * 31 %% 1000 FROM n",
             rows);
    if (sqlite3_open(":memory:", &database) != SQLITE_OK)
        abort();
    execute(database, "CREATE TABLE orders(id INTEGER PRIMARY KEY, customer TEXT, amount INTEGER)");
    execute(database, insert);
    execute(database, "CREATE INDEX by_customer ON orders(customer)");
    execute(database, "SELECT customer, sum(amount) FROM orders GROUP BY customer ORDER BY 2");
    execute(database, "SELECT count(*) FROM orders a JOIN orders b ON a.amount = b.id WHERE a.customer LIKE '%7%'");
    execute(database, "UPDATE orders SET amount = amount + 1 WHERE id % 3 = 0");
    sqlite3_close(database);
}

/* It makes no call of its own that the session would count. */
__attribute__((flatten)) int main(int argc, char **argv)
{
    if (argc < 2)
        return 2;
    prof_options options = PROF_OPTIONS(.output = argv[2], .probe = "*");
    if (argc > 3 && prof_options_set(&options, argv[3], "true") != PROF_OK)
        return 1;
    uint64_t began = clock_ns(CLOCK_MONOTONIC);
    if (argc > 2 && prof_start(&options) != PROF_OK)
        return 1;
    uint64_t started = clock_ns(CLOCK_MONOTONIC);
    run_queries(strtol(argv[1], NULL, 10));
    uint64_t ran = clock_ns(CLOCK_MONOTONIC);
    if (argc > 2 && prof_pause() != PROF_OK)
        return 1;
    printf("%lu %lu\n", ran - started, started - began + clock_ns(CLOCK_MONOTONIC) - ran);
    return argc > 2 && prof_stop() != PROF_OK;
}
