/*
 * A busy SQLite that knows nothing of profilers, and repeats one piece of work.
 *
 * usage: orders pairs COUNT      Prints the CPU time of each pair of stretches: one with signals let in, and one with
 *                                them blocked. The last line has that of the other threads, and of the whole loop.
 *        orders plain COUNT      Takes turns: each starts with a byte on standard input, and ends with one on standard
 *        orders threaded COUNT   output. Prints their CPU time. The second form has had another thread.
 *
 * Times are in nanoseconds, on standard error.
 */
#include <pthread.h>
#include <signal.h>
#include <sqlite3.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "runtime/clock.h"
#include "runtime/random.h"

#define PIECES_IN_A_STRETCH 8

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

static sqlite3 *database;

static uint64_t time_pieces(int count)
{
    uint64_t began = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    for (; count > 0; count--)
        if (sqlite3_exec(database, work, NULL, NULL, NULL) != SQLITE_OK)
            exit(EXIT_FAILURE);
    return clock_ns(CLOCK_THREAD_CPUTIME_ID) - began;
}

static uint64_t time_stretch(int how)
{
    sigset_t all;
    sigfillset(&all);
    syscall(SYS_rt_sigprocmask, how, &all, NULL, _NSIG / 8); /* libprof keeps its signal out of libc's masks */
    return time_pieces(PIECES_IN_A_STRETCH);
}

static void run_pairs(long count)
{
    uint64_t own_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID), all_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    for (uint64_t random = (uint64_t)getpid(); count > 0; count--) {
        bool blocked_first = random_below(&random, 2);
        uint64_t first = time_stretch(blocked_first ? SIG_BLOCK : SIG_UNBLOCK);
        uint64_t second = time_stretch(blocked_first ? SIG_UNBLOCK : SIG_BLOCK);
        fprintf(stderr, "%lu %lu\n", blocked_first ? second : first, blocked_first ? first : second);
    }
    own_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - own_ns;
    all_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID) - all_ns;
    fprintf(stderr, "%ld %lu\n", (long)(all_ns - own_ns), all_ns);
}

static void take_turns(long count)
{
    uint64_t spent_ns = 0;
    for (char baton; count > 0 && read(STDIN_FILENO, &baton, 1) == 1; count--) {
        spent_ns += time_pieces(1);
        if (write(STDOUT_FILENO, &baton, 1) != 1)
            exit(EXIT_FAILURE);
    }
    fprintf(stderr, "%lu\n", spent_ns);
}

static void *do_nothing(void *unused)
{
    return unused;
}

int main(int argc, char **argv)
{
    if (argc != 3 || sqlite3_open(":memory:", &database) != SQLITE_OK)
        return EXIT_FAILURE;
    pthread_t thread;
    if (strcmp(argv[1], "threaded") == 0 &&
        (pthread_create(&thread, NULL, do_nothing, NULL) != 0 || pthread_join(thread, NULL) != 0))
        return EXIT_FAILURE;
    (strcmp(argv[1], "pairs") == 0 ? run_pairs : take_turns)(strtol(argv[2], NULL, 10));
    return sqlite3_close(database) == SQLITE_OK ? EXIT_SUCCESS : EXIT_FAILURE;
}
