/* Finds out why a few of 3,000 orders are slow. Each only adds a row to SQLite, which now and then has more to do. */
#include <prof.h>
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>

#define ORDERS 3000
#define SLOW_NS 2000000

static sqlite3 *database;

static void execute(const char *sql)
{
    if (sqlite3_exec(database, sql, NULL, NULL, NULL) == SQLITE_OK)
        return;
    fprintf(stderr, "SQLite failed: %s\n", sqlite3_errmsg(database));
    exit(EXIT_FAILURE);
}

static void store_order(void)
{
    PROFILE_ZONE("order");
    execute("INSERT INTO orders VALUES (randomblob(6000))");
}

int main(void)
{
    remove("orders.db");
    sqlite3_open("orders.db", &database);
    execute("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; CREATE TABLE orders (details BLOB)");
    {
        PROFILE_SCOPE("stutter.prof", .slow = SLOW_NS, .format = "text,html,perfetto");
        for (int order = 0; order < ORDERS; order++)
            store_order();
    }
    sqlite3_close(database);
    remove("orders.db");
    return EXIT_SUCCESS;
}
