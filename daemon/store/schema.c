#include "daemon/store/schema.h"

#include <inttypes.h>

#define FIELD(type, name)                                                                          \
    { FIELD_##type, offsetof(struct job_record, name) }

const struct schema_field schema_fields[SCHEMA_FIELDS] = {
    FIELD(INT, id),
    FIELD(INT, state),
    FIELD(INT, attempt),
    FIELD(INT, admitted_by),
    FIELD(INT, submitted_at),
    FIELD(INT, progress.started_at),
    FIELD(INT, progress.ended_at),
    FIELD(TEXT, label),
    FIELD(TEXT, key),
    FIELD(INT, priority),
    FIELD(INT, progress.run_at),
    FIELD(INT, progress.flags),
    FIELD(INT, progress.exit_code),
    FIELD(INT, progress.failures),
    FIELD(INT, progress.interruptions),
    FIELD(INT, progress.output_size[0]),
    FIELD(INT, progress.output_size[1]),
    FIELD(INT, progress.file_bytes),
    FIELD(BLOB, cwd),
    FIELD(TEXT, after),
    FIELD(TEXT, progress.result),
    FIELD(TEXT, progress.failure),
    FIELD(TEXT, progress.attempts),
    FIELD(BLOB, progress.output[0]),
    FIELD(BLOB, progress.output[1]),
};

/* migrations[n] takes a store from version n to n + 1. A released entry never changes. */
static const char *const migrations[] = {
    "CREATE TABLE daemon (first_free_id INTEGER NOT NULL, stopped_cleanly INTEGER NOT NULL);"
    "INSERT INTO daemon VALUES (1, 1);"
    "CREATE TABLE origins (id INTEGER PRIMARY KEY, uid INTEGER NOT NULL, task TEXT NOT NULL,"
    "  pool TEXT NOT NULL, UNIQUE (uid, task, pool));"
    "CREATE TABLE jobs (id INTEGER PRIMARY KEY, origin INTEGER, state INTEGER, ended_at INTEGER,"
    "  size INTEGER, label TEXT, key TEXT, attempt INTEGER, admitted_by INTEGER,"
    "  submitted_at INTEGER, started_at INTEGER, priority INTEGER, run_at INTEGER, flags INTEGER,"
    "  exit_code INTEGER, failures INTEGER, interruptions INTEGER, stdout_bytes INTEGER,"
    "  stderr_bytes INTEGER, file_bytes INTEGER, args TEXT, cwd BLOB, after TEXT, failure TEXT,"
    "  attempts TEXT, stdout BLOB, stderr BLOB, result TEXT);"
    "CREATE INDEX jobs_by_label ON jobs (label, origin, state) WHERE label IS NOT NULL;"
    "CREATE INDEX jobs_by_key ON jobs (key, origin) WHERE key IS NOT NULL;"
    "CREATE TABLE payloads (id INTEGER PRIMARY KEY, args TEXT NOT NULL, stdin BLOB);"
    /* A row outlives a parent that did not succeed, so a missing parent is known to have failed. */
    "CREATE TABLE dependencies (child INTEGER, parent INTEGER, PRIMARY KEY (child, parent))"
    "  WITHOUT ROWID;"
    "CREATE INDEX dependencies_by_parent ON dependencies (parent);"
    "CREATE TABLE tallies (origin INTEGER, state INTEGER, block INTEGER, count INTEGER,"
    "  size INTEGER, oldest_end INTEGER, PRIMARY KEY (origin, state, block)) WITHOUT ROWID;"
    "CREATE INDEX tallies_by_age ON tallies (state, oldest_end) WHERE oldest_end > 0;"
    /* Error log lines that may not be safe in the log file yet. */
    "CREATE TABLE outbox (id INTEGER PRIMARY KEY, lines TEXT NOT NULL);",
};

enum {
    APPLICATION_ID = 0x6a6f6270,
    VERSION = ARRAY_SIZE(migrations)
};

static void migrate(struct database *database, int64_t version) {
    database_begin(database);
    for (; version < VERSION; version++)
        database_script(database, migrations[version]);
    AUTO_FREE char *stamp =
        xasprintf("PRAGMA user_version = %d; PRAGMA application_id = %d", VERSION, APPLICATION_ID);
    database_script(database, stamp);
    database_commit(database);
}

bool schema_prepare(struct database *database, struct buffer *error) {
    int64_t version = database_run(database, "PRAGMA user_version");
    int64_t application = database_run(database, "PRAGMA application_id");
    int64_t tables = database_run(database, "SELECT count(*) FROM sqlite_schema");
    if (version > VERSION) {
        buffer_printf(error,
                      "%s is from a newer jobpool (store version %" PRId64 "; this one reads up to "
                      "%d). Upgrade jobpool, or choose another state_dir",
                      database->path, version, VERSION);
        return false;
    }
    if (tables > 0 && (application != APPLICATION_ID || version < 1)) {
        buffer_printf(error,
                      "%s is not a jobpool store. Move it aside, or choose another state_dir",
                      database->path);
        return false;
    }
    /* An empty file has nothing to roll back to, and a journal file would cost three syncs. */
    if (tables == 0)
        database_script(database, "PRAGMA journal_mode = MEMORY");
    database_script(database, "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
                              "PRAGMA secure_delete = OFF; PRAGMA journal_size_limit = 33554432");
    if (!database->failure && version < VERSION)
        migrate(database, version);
    if (database->failure)
        buffer_add_text(error, database->message);
    return !database->failure;
}
