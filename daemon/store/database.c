#include "daemon/store/database.h"

#include <stdio.h>

static unsigned hash_address(const char *const *sql) {
    return (unsigned)((uintptr_t)*sql / 8);
}

#define HASH_FUNCTION(key, size, hash) ((hash) = hash_address(key))
#include <uthash.h>

struct prepared {
    const char *sql;
    sqlite3_stmt *statement;
    UT_hash_handle hh;
};

void database_fail_as_damaged(struct database *database, const char *cause) {
    if (database->failure)
        return;
    database->failure = SQLITE_CORRUPT;
    snprintf(database->message, sizeof database->message,
             "%s is damaged (%s). With the daemon stopped, restore a backup, rescue it with "
             "sqlite3's .recover, or move it aside to start empty",
             database->path, cause);
}

static void note_failure(struct database *database) {
    int code = sqlite3_extended_errcode(database->handle), kind = code & 0xff;
    const char *cause = sqlite3_errmsg(database->handle);
    if (kind == SQLITE_CORRUPT || kind == SQLITE_NOTADB)
        database_fail_as_damaged(database, cause);
    if (database->failure)
        return;
    int error = kind == SQLITE_IOERR || kind == SQLITE_CANTOPEN
                    ? sqlite3_system_errno(database->handle)
                    : 0;
    database->failure = code;
    snprintf(database->message, sizeof database->message, "%s: %s%s%s", database->path, cause,
             error ? ": " : "", error ? strerror(error) : "");
}

void database_open(struct database *database, const char *state_dir, int flags) {
    *database = (struct database){.path = xasprintf("%s/jobs.db", state_dir)};
    if (sqlite3_open_v2(database->path, &database->handle, flags | SQLITE_OPEN_NOMUTEX, NULL))
        note_failure(database);
    sqlite3_busy_timeout(database->handle, 2000);
}

void database_close(struct database *database) {
    struct prepared *prepared = database->statements;
    HASH_CLEAR(hh, database->statements);
    for (struct prepared *next; prepared; prepared = next) {
        next = prepared->hh.next;
        sqlite3_finalize(prepared->statement);
        free(prepared);
    }
    sqlite3_close(database->handle);
    free(database->path);
}

void database_clear_failure(struct database *database) {
    database->failure = 0;
}

sqlite3_stmt *database_prepare(struct database *database, const char *sql) {
    if (database->failure)
        return NULL;
    struct prepared *prepared;
    HASH_FIND_PTR(database->statements, &sql, prepared);
    if (prepared)
        return prepared->statement;
    sqlite3_stmt *statement;
    if (sqlite3_prepare_v3(database->handle, sql, -1, SQLITE_PREPARE_PERSISTENT, &statement,
                           NULL)) {
        note_failure(database);
        return NULL;
    }
    prepared = xmalloc(sizeof *prepared);
    *prepared = (struct prepared){.sql = sql, .statement = statement};
    HASH_ADD_PTR(database->statements, sql, prepared);
    return statement;
}

bool database_step(struct database *database, sqlite3_stmt *statement) {
    int status = database->failure ? SQLITE_DONE : sqlite3_step(statement);
    if (status == SQLITE_ROW)
        return true;
    if (status != SQLITE_DONE)
        note_failure(database);
    sqlite3_reset(statement);
    return false;
}

void database_script(struct database *database, const char *sql) {
    if (!database->failure && sqlite3_exec(database->handle, sql, NULL, NULL, NULL))
        note_failure(database);
}

sqlite3_stmt *database_bind_ints(struct database *database, const char *sql, const int64_t *values,
                                 size_t count) {
    sqlite3_stmt *statement = database_prepare(database, sql);
    for (size_t i = 0; statement && i < count; i++)
        sqlite3_bind_int64(statement, (int)i + 1, values[i]);
    return statement;
}

int64_t database_finish(struct database *database, sqlite3_stmt *statement) {
    if (!database_step(database, statement))
        return -1;
    bool is_null = sqlite3_column_type(statement, 0) == SQLITE_NULL;
    int64_t value = is_null ? -1 : sqlite3_column_int64(statement, 0);
    sqlite3_reset(statement);
    return value;
}

void database_bind_text(sqlite3_stmt *statement, int index, struct slice text) {
    sqlite3_bind_text(statement, index, text.data, (int)text.size, SQLITE_STATIC);
}

struct slice database_column_text(sqlite3_stmt *statement, int index) {
    const char *text = (const char *)sqlite3_column_text(statement, index);
    return (struct slice){text, text ? sqlite3_column_bytes(statement, index) : 0};
}

void database_begin(struct database *database) {
    database_clear_failure(database);
    database_run(database, "BEGIN");
}

bool database_commit(struct database *database) {
    database_run(database, "COMMIT");
    if (database->failure && !sqlite3_get_autocommit(database->handle))
        sqlite3_exec(database->handle, "ROLLBACK", NULL, NULL, NULL);
    return !database->failure;
}
