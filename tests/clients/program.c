// A client that links libduckdb. It runs its argument, and prints the number of rows.
#include <stdio.h>

#include "duckdb.h"

int main(int count, char **arguments) {
    duckdb_config config;
    duckdb_database database;
    duckdb_connection connection;
    duckdb_result result;
    duckdb_create_config(&config);
    duckdb_set_config(config, "allow_unsigned_extensions", "true");
    duckdb_open_ext(NULL, &database, config, NULL);
    duckdb_connect(database, &connection);
    if (duckdb_query(connection, arguments[1], &result)) puts(duckdb_result_error(&result));
    printf("%d\n", (int)duckdb_row_count(&result));
    duckdb_disconnect(&connection);
    duckdb_close(&database);
}
