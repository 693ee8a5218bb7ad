/* Fills a table in memory, and prints what some queries say of it. The argument scales the rows. */
#include <stdio.h>
#include <stdlib.h>

#include "sqlite3.h"

static int print_row(void *unused, int count, char **cells, char **names) {
    for (int at = 0; at < count; at++) printf("%s%c", cells[at], at + 1 < count ? '|' : '\n');
    return 0;
}

int main(int argc, char **argv) {
    sqlite3 *db;
    char *script = sqlite3_mprintf(
        "CREATE TABLE t(id INTEGER PRIMARY KEY, n INTEGER, name TEXT, weight REAL);"
        "WITH RECURSIVE c(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM c WHERE i < %d)"
        "INSERT INTO t SELECT i, i * 7919 %% 1009, hex(i * 2654435761), i / 7.0 FROM c;"
        "CREATE INDEX by_name ON t(name);"
        "UPDATE t SET name = lower(substr(name, 3)) WHERE n %% 3 = 0;"
        "SELECT n %% 5, count(*), sum(id), max(name), round(avg(weight), 3) FROM t GROUP BY 1;"
        "SELECT count(*) FROM t a JOIN t b ON a.n = b.id WHERE b.name LIKE '%%33%%';"
        "SELECT json_group_array(r) FROM (SELECT rank() OVER (ORDER BY n) r FROM t LIMIT 9);"
        "DELETE FROM t WHERE id %% 2;"
        "PRAGMA integrity_check;",
        100 * (argc > 1 ? atoi(argv[1]) : 2));
    return sqlite3_open(":memory:", &db) || sqlite3_exec(db, script, print_row, NULL, NULL);
}
