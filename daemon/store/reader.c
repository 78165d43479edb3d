#include "daemon/store/reader.h"

#include "daemon/store/schema.h"

#include <sys/param.h>

struct origin {
    char *task, *pool;
    int64_t uid;
};

struct reader {
    struct database database;
    int depth;
    struct origin *origins; /* by id; they never change once written */
    int64_t origin_end;
    struct job_record copy; /* the last from reader_get; it owns its slices */
};

static void each_slice(struct job_record *record, void (*apply)(struct slice *slice)) {
    apply(&record->args);
    apply(&record->input);
    for (int field = 0; field < SCHEMA_FIELDS; field++)
        if (schema_fields[field].type != FIELD_INT)
            apply(schema_field_of(record, field));
}

struct reader *reader_open(const char *state_dir) {
    struct reader *reader = xcalloc(1, sizeof *reader);
    database_open(&reader->database, state_dir, SQLITE_OPEN_READONLY);
    /* Any commit empties a reader's cache, so a large one would only hold memory. */
    database_script(&reader->database, "PRAGMA cache_size = 64");

    reader->origins = xcalloc(reader->origin_end = 1, sizeof *reader->origins);
    return reader;
}

void reader_close(struct reader *reader) {
    if (!reader)
        return;
    for (int64_t id = 0; id < reader->origin_end; id++) {
        free(reader->origins[id].task);
        free(reader->origins[id].pool);
    }
    free(reader->origins);
    each_slice(&reader->copy, slice_free);
    database_close(&reader->database);
    free(reader);
}

const char *reader_problem(const struct reader *reader) {
    return reader->database.failure ? reader->database.message : NULL;
}

const char *reader_failure(struct reader *reader) {
    const char *problem = reader_problem(reader);
    database_clear_failure(&reader->database);
    return problem;
}

void reader_begin(struct reader *reader) {
    if (reader->depth++ == 0)
        database_run(&reader->database, "BEGIN");
}

void reader_end(struct reader *reader) {
    if (--reader->depth == 0)
        database_commit(&reader->database);
}

static void load_new_origins(struct reader *reader) {
    sqlite3_stmt *row = database_query(
        &reader->database, "SELECT id, task, pool, uid FROM origins WHERE id >= ? ORDER BY id",
        reader->origin_end);
    while (database_step(&reader->database, row)) {
        int64_t id = reader->origin_end++;
        reader->origins = xrealloc(reader->origins, reader->origin_end * sizeof *reader->origins);
        reader->origins[id] = (struct origin){xstrdup(database_column_text(row, 1).data ?: ""),
                                              xstrdup(database_column_text(row, 2).data ?: ""),
                                              sqlite3_column_int64(row, 3)};
    }
}

static const struct origin *find_origin(struct reader *reader, int64_t id) {
    if (id >= reader->origin_end)
        load_new_origins(reader);
    return id > 0 && id < reader->origin_end ? &reader->origins[id] : NULL;
}

static bool visit_row(struct reader *reader, sqlite3_stmt *row, enum reader_depth depth,
                      reader_visit *visit, void *context) {
    struct job_record record = {.args = database_column_text(row, COLUMN_ARGS)};
    for (int field = 0; field < SCHEMA_FIELDS; field++) {
        int column = COLUMN_FIRST_FIELD + field;
        if (schema_fields[field].type == FIELD_INT)
            *(int64_t *)schema_field_of(&record, field) = sqlite3_column_int64(row, column);
        else
            *(struct slice *)schema_field_of(&record, field) = database_column_text(row, column);
    }
    sqlite3_stmt *payload = NULL;
    if (!record.args.data) {
        payload = database_query(&reader->database,
                                 "SELECT args, iif(?2, stdin, NULL) FROM payloads WHERE id = ?1",
                                 record.id, depth == READ_WHOLE);
        if (database_step(&reader->database, payload)) {
            record.args = database_column_text(payload, 0);
            record.input = database_column_text(payload, 1);
        }
    }
    const struct origin *origin = find_origin(reader, sqlite3_column_int64(row, COLUMN_ORIGIN));
    bool sound = origin && record.args.data && record.state >= 0 && record.state < JOB_STATES &&
                 record.admitted_by >= 0 && record.admitted_by <= ADMITTED_BY_CALLER;
    if (sound) {
        record.task = origin->task;
        record.pool = origin->pool;
        record.uid = origin->uid;
    } else {
        database_fail_as_damaged(&reader->database, "a job's row makes no sense");
    }
    bool go_on = sound && visit(context, &record);
    sqlite3_reset(payload);
    return go_on;
}

/* False if there is no such job, or `visit` says so. */
static bool visit_job(struct reader *reader, int64_t id, enum reader_depth depth,
                      reader_visit *visit, void *context) {
    sqlite3_stmt *row =
        database_query(&reader->database, "SELECT " SCHEMA_COLUMNS " FROM jobs WHERE id = ?", id);
    bool go_on =
        database_step(&reader->database, row) && visit_row(reader, row, depth, visit, context);
    sqlite3_reset(row);
    return go_on;
}

static bool copy_record(void *context, const struct job_record *record) {
    struct job_record *copy = context;
    each_slice(copy, slice_free);
    *copy = *record;
    each_slice(copy, slice_own);
    return true;
}

bool reader_get(struct reader *reader, int64_t id, enum reader_depth depth,
                struct job_record *record) {
    if (!visit_job(reader, id, depth, copy_record, &reader->copy))
        return false;
    *record = reader->copy;
    return true;
}

int64_t reader_find_key(struct reader *reader, const char *task, int64_t uid, const char *key) {
    sqlite3_stmt *row = database_query(&reader->database,
                                       "SELECT jobs.id FROM origins CROSS JOIN jobs WHERE uid = ? "
                                       "AND task = ? AND key = ? AND origin = origins.id",
                                       uid);
    database_bind_text(row, 2, slice_of(task));
    database_bind_text(row, 3, slice_of(key));
    int64_t id = database_finish(&reader->database, row);
    return MAX(id, 0);
}

void reader_each_unfinished(struct reader *reader, reader_visit *visit, void *context) {
    struct database *database = &reader->database;
    sqlite3_stmt *block = database_query(database,
                                         "SELECT DISTINCT block FROM origins CROSS JOIN tallies "
                                         "WHERE origin = id AND state < ? ORDER BY block",
                                         JOB_SUCCEEDED);
    for (bool go_on = true; go_on && database_step(database, block);) {
        int64_t first = sqlite3_column_int64(block, 0) * SCHEMA_BLOCK_IDS;
        sqlite3_stmt *row = database_query(
            database, "SELECT " SCHEMA_COLUMNS " FROM jobs WHERE id >= ? AND id < ? AND state < ?",
            first, first + SCHEMA_BLOCK_IDS, JOB_SUCCEEDED);
        while (go_on && database_step(database, row))
            go_on = visit_row(reader, row, READ_WHOLE, visit, context);
        sqlite3_reset(row);
    }
    sqlite3_reset(block);
}

/* The jobs of one origin in one state, and the newest block that has some yet to be listed. */
struct lane {
    int64_t origin, state, block;
};

static int64_t newest_block(struct reader *reader, const struct job_filter *filter,
                            struct lane lane, int64_t at_most) {
    sqlite3_stmt *row = database_query(
        &reader->database,
        filter->label
            ? "SELECT max(id) / ?4 FROM jobs INDEXED BY jobs_by_label "
              "WHERE origin = ?1 AND state = ?2 AND id < (?3 + 1) * ?4 AND label = ?5"
            : "SELECT max(block) FROM tallies WHERE origin = ? AND state = ? AND block <= ?",
        lane.origin, lane.state, at_most);
    if (filter->label) {
        sqlite3_bind_int(row, 4, SCHEMA_BLOCK_IDS);
        database_bind_text(row, 5, slice_of(filter->label));
    }
    return database_finish(&reader->database, row);
}

static bool origin_matches(struct reader *reader, const struct job_filter *filter, int64_t id) {
    const struct origin *origin = find_origin(reader, id);
    return origin && job_filter_matches_origin(filter, origin->task, origin->pool, origin->uid);
}

static bool list_block(struct reader *reader, const struct job_filter *filter, int64_t block,
                       int64_t before, reader_visit *visit, void *context) {
    sqlite3_stmt *row = database_query(
        &reader->database,
        "SELECT id, origin FROM jobs WHERE id >= ?1 AND id < ?2 AND (?3 < 0 OR state = ?3) "
        "AND (?4 IS NULL OR label = ?4) ORDER BY id DESC",
        block * SCHEMA_BLOCK_IDS, MIN((block + 1) * SCHEMA_BLOCK_IDS, before), filter->state);
    database_bind_text(row, 4, slice_of(filter->label));
    bool go_on = true;
    while (go_on && database_step(&reader->database, row))
        if (origin_matches(reader, filter, sqlite3_column_int64(row, 1)))
            go_on =
                visit_job(reader, sqlite3_column_int64(row, 0), READ_WITHOUT_STDIN, visit, context);
    sqlite3_reset(row);
    return go_on;
}

void reader_list(struct reader *reader, const struct job_filter *filter, int64_t before,
                 reader_visit *visit, void *context) {
    reader_begin(reader);
    load_new_origins(reader);
    int64_t newest_id = database_run(&reader->database, "SELECT max(id) FROM jobs");
    int64_t block = MIN(before, newest_id) / SCHEMA_BLOCK_IDS;
    AUTO_FREE struct lane *lanes = xcalloc(reader->origin_end * JOB_STATES, sizeof *lanes);
    size_t count = 0;
    for (int64_t origin = 1; origin < reader->origin_end; origin++)
        for (int state = 0; state < JOB_STATES; state++)
            if ((filter->state < 0 || filter->state == state) &&
                origin_matches(reader, filter, origin))
                lanes[count++] = (struct lane){origin, state, block};

    while (count && list_block(reader, filter, block, before, visit, context)) {
        int64_t listed = block;
        size_t kept = 0;
        block = -1;
        for (size_t i = 0; i < count; i++) {
            if (lanes[i].block == listed)
                lanes[i].block = newest_block(reader, filter, lanes[i], listed - 1);
            block = MAX(block, lanes[i].block);
            if (lanes[i].block >= 0)
                lanes[kept++] = lanes[i];
        }
        count = kept;
    }
    reader_end(reader);
}

void reader_each_parent(struct reader *reader, int64_t child,
                        bool (*visit)(void *context, int64_t parent, enum job_state state),
                        void *context) {
    sqlite3_stmt *row =
        database_query(&reader->database,
                       "SELECT parent, coalesce(state, ?) FROM dependencies LEFT "
                       "JOIN jobs ON id = parent WHERE child = ? ORDER BY parent DESC",
                       JOB_FAILED, child);
    while (database_step(&reader->database, row) &&
           visit(context, sqlite3_column_int64(row, 0), sqlite3_column_int(row, 1)))
        ;
    sqlite3_reset(row);
}

void reader_failed_dependants(struct reader *reader, int64_t parent, struct buffer *ids) {
    sqlite3_stmt *row = database_query(&reader->database,
                                       "SELECT child FROM dependencies CROSS JOIN jobs "
                                       "WHERE parent = ? AND id = child AND flags & ?",
                                       parent, JOB_FAILED_BY_DEPENDENCY);
    while (database_step(&reader->database, row))
        buffer_add(ids, &(int64_t){sqlite3_column_int64(row, 0)}, sizeof(int64_t));
}
