/*
 * A busy SQLite that knows nothing of profilers. It does the same piece of work in each of its turns: one starts with a
 * byte on standard input, and ends with a byte on standard output. On standard error it prints the nanoseconds of CPU
 * time that the turns took: in the main thread, and in all threads.
 *
 * usage: orders TURNS [threaded]
 */
#include <pthread.h>
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "runtime/clock.h"

static const char work[] =
    "CREATE TABLE customers (id INTEGER PRIMARY KEY, name TEXT, city TEXT);"
    "CREATE TABLE orders (id INTEGER PRIMARY KEY, customer INTEGER, day TEXT, cents INTEGER, item TEXT);"
    "WITH RECURSIVE n(i) AS (VALUES (1) UNION ALL SELECT i + 1 FROM n WHERE i < 50)"
    " INSERT INTO customers SELECT i, printf('customer %x', i * 7919), printf('city %d', i % 7) FROM n;"
    "WITH RECURSIVE n(i) AS (VALUES (1) UNION ALL SELECT i + 1 FROM n WHERE i < 400)"
    " INSERT INTO orders SELECT i, 1 + i * 31 % 50, date('2024-01-01', printf('+%d days', i * 17 % 366)),"
    " i * 7919 % 9973, printf('item %x', i * 104729) FROM n;"
    "CREATE INDEX orders_by_customer ON orders (customer);"
    "SELECT city, strftime('%m', day) AS month, sum(cents) FROM orders JOIN customers c ON c.id = customer"
    " GROUP BY city, month ORDER BY 3 DESC;"
    "SELECT * FROM (SELECT id, rank() OVER (PARTITION BY customer ORDER BY cents DESC) AS place FROM orders)"
    " WHERE place <= 3;"
    "SELECT count(DISTINCT customer) FROM orders WHERE item LIKE '%a%b%' OR upper(item) GLOB '*C?D*';"
    "DROP TABLE orders; DROP TABLE customers";

static void *do_nothing(void *unused)
{
    return unused;
}

int main(int argc, char **argv)
{
    sqlite3 *database;
    pthread_t thread;
    if (argc == 3 && (pthread_create(&thread, NULL, do_nothing, NULL) != 0 || pthread_join(thread, NULL) != 0))
        return EXIT_FAILURE;
    if (argc < 2 || sqlite3_open(":memory:", &database) != SQLITE_OK)
        return EXIT_FAILURE;
    uint64_t own_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID), all_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    char baton;
    for (long turns = strtol(argv[1], NULL, 10); turns > 0; turns--)
        if (read(STDIN_FILENO, &baton, 1) != 1 || sqlite3_exec(database, work, NULL, NULL, NULL) != SQLITE_OK ||
            write(STDOUT_FILENO, &baton, 1) != 1)
            return EXIT_FAILURE;
    own_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - own_ns;
    all_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID) - all_ns;
    fprintf(stderr, "%lu %lu\n", (unsigned long)own_ns, (unsigned long)all_ns);
    return sqlite3_close(database) == SQLITE_OK ? EXIT_SUCCESS : EXIT_FAILURE;
}
