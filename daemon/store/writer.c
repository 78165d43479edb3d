#include "daemon/store/writer.h"

#include "daemon/store/schema.h"

#include <uthash.h>

/* What a row and its share of the pages take, beside its texts. */
enum {
    ROW_OVERHEAD = 80
};

struct origin_key {
    const char *task, *pool;
    int64_t uid;
};

struct known_origin {
    struct origin_key key;
    int64_t id;
    UT_hash_handle hh;
};

static int64_t run_for_origin(struct database *database, const char *sql, struct origin_key key) {
    sqlite3_stmt *statement = database_query(database, sql, key.uid);
    database_bind_text(statement, 2, slice_of(key.task));
    database_bind_text(statement, 3, slice_of(key.pool));
    return database_finish(database, statement);
}

static int64_t origin_of(struct writer *writer, const struct job_record *record) {
    struct origin_key key = {record->task, record->pool, record->uid};
    struct known_origin *origin = writer->last_origin;
    if (!origin || memcmp(&origin->key, &key, sizeof key) != 0)
        HASH_FIND(hh, writer->origins, &key, sizeof key, origin);
    if (!origin) {
        origin = xmalloc(sizeof *origin);
        origin->key = key;
        run_for_origin(&writer->database,
                       "INSERT OR IGNORE INTO origins (uid, task, pool) VALUES (?, ?, ?)", key);
        origin->id =
            run_for_origin(&writer->database,
                           "SELECT id FROM origins WHERE uid = ? AND task = ? AND pool = ?", key);
        HASH_ADD(hh, writer->origins, key, sizeof key, origin);
    }
    writer->last_origin = origin;
    return origin->id;
}

void writer_forget_origins(struct writer *writer) {
    struct known_origin *origin = writer->origins;
    HASH_CLEAR(hh, writer->origins);
    for (struct known_origin *next; origin; origin = next) {
        next = origin->hh.next;
        free(origin);
    }
    writer->last_origin = NULL;
}

/* Returns whether the job has a row. */
static bool uncount_old_row(struct writer *writer, const struct store_write *write,
                            int64_t origin) {
    struct tallied_job old = {
        .id = write->record.id, .origin = origin, .state = write->stored_state};
    if (write->stored_state == STORED_NOT_YET)
        return false;
    if (write->stored_state == STORED_UNKNOWN) {
        sqlite3_stmt *row = database_query(
            &writer->database, "SELECT origin, state, size FROM jobs WHERE id = ?", old.id);
        if (!database_step(&writer->database, row))
            return false;
        old.origin = sqlite3_column_int64(row, 0);
        old.state = sqlite3_column_int64(row, 1);
        old.size = sqlite3_column_int64(row, 2);
        sqlite3_reset(row);
    }
    tallies_count(&writer->tallies, old, -1);
    return true;
}

static bool has_payload(const struct job_record *record) {
    return record->input.data || record->args.size > SCHEMA_INLINE_ARGS;
}

static void write_unchanging_parts(struct database *database, const struct store_write *write) {
    const struct job_record *record = &write->record;
    if (has_payload(record)) {
        sqlite3_stmt *payload =
            database_query(database, "REPLACE INTO payloads VALUES (?, ?, ?)", record->id);
        database_bind_text(payload, 2, record->args);
        sqlite3_bind_blob(payload, 3, record->input.data, (int)record->input.size, SQLITE_STATIC);
        database_finish(database, payload);
    }
    for (size_t i = 0; i < write->parent_count; i++)
        database_run(database, "INSERT OR IGNORE INTO dependencies VALUES (?, ?)", record->id,
                     write->parents[i]);
}

static const void *field_of(const struct job_record *record, int field) {
    return (const char *)record + schema_fields[field].offset;
}

static void bind_field(sqlite3_stmt *row, const struct job_record *record, int field) {
    int index = 1 + COLUMN_FIRST_FIELD + field;
    const struct slice *bytes = field_of(record, field);
    if (schema_fields[field].type == FIELD_INT)
        sqlite3_bind_int64(row, index, *(const int64_t *)field_of(record, field));
    else if (schema_fields[field].type == FIELD_TEXT)
        database_bind_text(row, index, *bytes);
    else
        sqlite3_bind_blob(row, index, bytes->data, (int)bytes->size, SQLITE_STATIC);
}

void writer_write(struct writer *writer, const struct store_write *write) {
    const struct job_record *record = &write->record;
    int64_t origin = origin_of(writer, record);
    if (!uncount_old_row(writer, write, origin))
        write_unchanging_parts(&writer->database, write);

    int64_t size = ROW_OVERHEAD + record->args.size + record->input.size;
    size += record->progress.file_bytes;
    bool usual = true;
    for (int field = SCHEMA_USUAL_FIELDS; field < SCHEMA_FIELDS; field++) {
        const struct slice *bytes = field_of(record, field);
        bool is_int = schema_fields[field].type == FIELD_INT;
        usual &= is_int ? !*(const int64_t *)field_of(record, field) : !bytes->data;
        size += is_int ? 0 : bytes->size;
    }
    sqlite3_stmt *row = database_query(
        &writer->database,
        usual ? "REPLACE INTO jobs (" SCHEMA_USUAL_COLUMNS ") VALUES (?,?,?,?,?,?,?,?,?,?)"
              : "REPLACE INTO jobs (" SCHEMA_COLUMNS ") "
                "VALUES (?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?)",
        origin, size);
    database_bind_text(row, 1 + COLUMN_ARGS,
                       has_payload(record) ? (struct slice){0} : record->args);
    for (int field = 0; field < (usual ? SCHEMA_USUAL_FIELDS : SCHEMA_FIELDS); field++)
        bind_field(row, record, field);
    database_step(&writer->database, row);
    tallies_count(
        &writer->tallies,
        (struct tallied_job){record->id, origin, record->state, size, record->progress.ended_at},
        1);
}
