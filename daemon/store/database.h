/* One SQLite connection, for one thread at a time.
 *
 * The first failure sticks: later statements do nothing until database_clear_failure. A transaction
 * thus reads as plain steps, with one check at its end. */
#pragma once

#include "daemon/base/buffer.h"

#include <sqlite3.h>
#include <stdbool.h>

struct database {
    sqlite3 *handle;
    char *path;
    struct prepared *statements;
    int failure; /* an extended result code, or 0 */
    char message[512];
};

/* Check `failure` afterwards, and close it either way. */
void database_open(struct database *database, const char *state_dir, int flags);
void database_close(struct database *database);
void database_clear_failure(struct database *database);
void database_fail_as_damaged(struct database *database, const char *cause);

/* Statements are cached by the address of `sql`, which must be static. NULL after a failure, which
 * SQLite's bind and reset functions and database_step all accept. */
sqlite3_stmt *database_prepare(struct database *database, const char *sql);
/* True while there is a row. A statement left before its end must be reset. */
bool database_step(struct database *database, sqlite3_stmt *statement);
void database_script(struct database *database, const char *sql);

sqlite3_stmt *database_bind_ints(struct database *database, const char *sql, const int64_t *values,
                                 size_t count);
/* The first column of the first row, or -1 for no row or NULL. */
int64_t database_finish(struct database *database, sqlite3_stmt *statement);

/* A statement with its leading parameters bound to integers; and the same, run. */
#define database_query(database, sql, ...)                                                         \
    database_bind_ints(database, sql, (int64_t[]){0, ##__VA_ARGS__} + 1,                           \
                       sizeof((int64_t[]){0, ##__VA_ARGS__}) / sizeof(int64_t) - 1)
#define database_run(database, ...) database_finish(database, database_query(database, __VA_ARGS__))

void database_bind_text(sqlite3_stmt *statement, int index, struct slice text);
/* Followed by a NUL, and valid until the statement moves on. */
struct slice database_column_text(sqlite3_stmt *statement, int index);

void database_begin(struct database *database);
/* Commits, or rolls back and returns false if anything has failed. */
bool database_commit(struct database *database);
