/* Samples SQLite as it loads a shop's orders and reports on them. Nothing here is built specially for profiling. */
#include <prof.h>
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>

#define CUSTOMERS 5000
#define ORDERS 150000

static sqlite3 *database;

static void expect(int result, int wanted)
{
    if (result == wanted)
        return;
    fprintf(stderr, "SQLite failed: %s\n", sqlite3_errmsg(database));
    exit(EXIT_FAILURE);
}

static void execute(const char *sql)
{
    expect(sqlite3_exec(database, sql, NULL, NULL, NULL), SQLITE_OK);
}

/* Runs the statement with ?1 counting up from 1, and ?2 random. */
static void insert_rows(const char *sql, int count)
{
    sqlite3_stmt *insert;
    expect(sqlite3_prepare_v2(database, sql, -1, &insert, NULL), SQLITE_OK);
    for (int row = 1; row <= count; row++) {
        sqlite3_bind_int(insert, 1, row);
        sqlite3_bind_int64(insert, 2, random());
        expect(sqlite3_step(insert), SQLITE_DONE);
        sqlite3_reset(insert);
    }
    sqlite3_finalize(insert);
}

static void load_orders(void)
{
    execute("CREATE TABLE customers (id INTEGER PRIMARY KEY, name TEXT, city TEXT);"
            "CREATE TABLE orders (id INTEGER PRIMARY KEY, customer INTEGER, day TEXT, cents INTEGER, item TEXT);"
            "BEGIN");
    insert_rows("INSERT INTO customers VALUES (?1, printf('customer %x', ?2), printf('city %d', ?2 % 40))", CUSTOMERS);
    insert_rows("INSERT INTO orders VALUES (?1, 1 + ?2 % (SELECT max(id) FROM customers),"
                " date('2024-01-01', printf('+%d days', ?2 % 366)), ?2 % 9973, printf('item %x', ?2))",
                ORDERS);
    execute("COMMIT; CREATE INDEX orders_by_customer ON orders (customer)");
}

static void report_sales_by_city(void)
{
    execute("SELECT city, strftime('%m', day) AS month, sum(cents) FROM orders JOIN customers c ON c.id = customer"
            " GROUP BY city, month ORDER BY 3 DESC");
}

static void rank_largest_orders(void)
{
    execute("SELECT * FROM (SELECT id, rank() OVER (PARTITION BY customer ORDER BY cents DESC) AS place FROM orders)"
            " WHERE place <= 3");
}

static void search_items(void)
{
    execute("SELECT count(DISTINCT customer) FROM orders WHERE item LIKE '%a%b%' OR upper(item) GLOB '*C?D*'");
}

int main(void)
{
    expect(sqlite3_open(":memory:", &database), SQLITE_OK);
    {
        PROFILE_SCOPE("sqlite.prof", .format = "text,html");
        load_orders();
        report_sales_by_city();
        rank_largest_orders();
        search_items();
    }
    expect(sqlite3_close(database), SQLITE_OK);
    return EXIT_SUCCESS;
}
