#include "daemon/store/writer.h"

#include "daemon/store/schema.h"

/* What a row and its share of the pages take, beside its texts. */
enum {
    ROW_OVERHEAD = 80
};

/* A statement costs more than a row, and a column more than its value. So rows are written in
 * groups, and without the columns that most jobs leave empty. */
enum {
    GROUP_ROWS = 16
};

struct row {
    const struct job_record *record;
    int64_t origin, size;
};

struct origin_key {
    const char *task, *pool;
    int64_t uid;
};

static unsigned hash_key(const struct origin_key *key) {
    return (unsigned)(((uintptr_t)key->task ^ (uintptr_t)key->pool) / 16 + key->uid);
}

#define HASH_FUNCTION(key, size, hash) ((hash) = hash_key(key))
#include <uthash.h>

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
    struct known_origin *origin;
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

    return origin->id;
}

void writer_forget_origins(struct writer *writer) {
    struct known_origin *origin = writer->origins;
    HASH_CLEAR(hh, writer->origins);
    for (struct known_origin *next; origin; origin = next) {
        next = origin->hh.next;
        free(origin);
    }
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

static void bind_row(sqlite3_stmt *statement, int index, const struct row *row, int fields) {
    const struct job_record *record = row->record;
    sqlite3_bind_int64(statement, index + COLUMN_ORIGIN, row->origin);
    sqlite3_bind_int64(statement, index + COLUMN_SIZE, row->size);
    database_bind_text(statement, index + COLUMN_ARGS,
                       has_payload(record) ? (struct slice){0} : record->args);
    index += COLUMN_FIRST_FIELD;
    for (int field = 0; field < fields; field++, index++) {
        const struct slice *bytes = schema_field_of(record, field);
        if (schema_fields[field].type == FIELD_INT)
            sqlite3_bind_int64(statement, index, *(const int64_t *)schema_field_of(record, field));
        else if (schema_fields[field].type == FIELD_TEXT)
            database_bind_text(statement, index, *bytes);
        else
            sqlite3_bind_blob(statement, index, bytes->data, (int)bytes->size, SQLITE_STATIC);
    }
}

#define TIMES_4(text) text "," text "," text "," text
#define USUAL_ROW "(?,?,?,?,?,?,?,?,?,?)"
#define WHOLE_ROW "(" TIMES_4("?,?,?,?,?,?,?") ")"

struct group {
    int fields;
    const char *one_row, *all_rows; /* SQL */
    int count;
    struct row rows[GROUP_ROWS];
};

#define REPLACE(columns, values) "REPLACE INTO jobs (" columns ") VALUES " values
#define GROUP(fields, columns, row)                                                                \
    { fields, REPLACE(columns, row), REPLACE(columns, TIMES_4(TIMES_4(row))), .count = 0 }

static void write_group(struct database *database, struct group *group) {
    bool full = group->count == GROUP_ROWS;
    int columns = COLUMN_FIRST_FIELD + group->fields;
    for (int i = 0; i < group->count; i++) {
        sqlite3_stmt *statement =
            database_prepare(database, full ? group->all_rows : group->one_row);
        bind_row(statement, full ? 1 + i * columns : 1, &group->rows[i], group->fields);
        if (!full || i == GROUP_ROWS - 1)
            database_step(database, statement);
    }
    group->count = 0;
}

/* Returns whether the usual columns hold all of it. */
static bool measure(struct row *row) {
    const struct job_record *record = row->record;
    bool usual = true;
    row->size = ROW_OVERHEAD + record->args.size + record->input.size + record->progress.file_bytes;
    for (int field = SCHEMA_USUAL_FIELDS; field < SCHEMA_FIELDS; field++) {
        const struct slice *bytes = schema_field_of(record, field);
        bool is_int = schema_fields[field].type == FIELD_INT;
        usual &= is_int ? !*(const int64_t *)schema_field_of(record, field) : !bytes->data;
        row->size += is_int ? 0 : bytes->size;
    }
    return usual;
}

void writer_write(struct writer *writer, const struct store_write *writes, size_t count) {
    struct group usual = GROUP(SCHEMA_USUAL_FIELDS, SCHEMA_USUAL_COLUMNS, USUAL_ROW);
    struct group whole = GROUP(SCHEMA_FIELDS, SCHEMA_COLUMNS, WHOLE_ROW);
    for (const struct store_write *write = writes; write < writes + count; write++) {
        const struct job_record *record = &write->record;
        struct row row = {record, .origin = origin_of(writer, record)};
        struct group *group = measure(&row) ? &usual : &whole;
        if (!uncount_old_row(writer, write, row.origin))
            write_unchanging_parts(&writer->database, write);
        tallies_count(&writer->tallies,
                      (struct tallied_job){record->id, row.origin, record->state, row.size,
                                           record->progress.ended_at},
                      1);
        group->rows[group->count++] = row;
        if (group->count == GROUP_ROWS)
            write_group(&writer->database, group);
    }
    write_group(&writer->database, &usual);
    write_group(&writer->database, &whole);
}
