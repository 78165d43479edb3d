/* The tables, and how a job_record lies in them.
 *
 * Most of a write's cost would be index upkeep, so `jobs` has no index on state, task or age.
 * Instead `tallies` counts the jobs of each origin (task, pool and user) and state in each block of
 * ids. Lists, recovery and pruning read only the blocks that it names. */
#pragma once

#include "daemon/store/database.h"
#include "daemon/store/record.h"

enum {
    SCHEMA_BLOCK_IDS = 256,
    /* Longer args, and any stdin, lie in `payloads`, so a change of state does not rewrite them. */
    SCHEMA_INLINE_ARGS = 1024,
};

/* Columns that are not fields of the record come first, and those most jobs leave empty last. */
#define SCHEMA_USUAL_COLUMNS                                                                       \
    "origin, size, args, id, state, attempt, admitted_by, submitted_at, started_at, ended_at"
#define SCHEMA_COLUMNS                                                                             \
    SCHEMA_USUAL_COLUMNS ", label, key, priority, run_at, flags, exit_code, failures, "            \
                         "interruptions, stdout_bytes, stderr_bytes, file_bytes, cwd, after, "     \
                         "result, failure, attempts, stdout, stderr"

enum {
    COLUMN_ORIGIN,
    COLUMN_SIZE,
    COLUMN_ARGS,
    COLUMN_FIRST_FIELD
};
enum {
    SCHEMA_USUAL_FIELDS = 7,
    SCHEMA_FIELDS = 25
};

struct schema_field {
    enum {
        FIELD_INT,
        FIELD_TEXT,
        FIELD_BLOB
    } type;
    size_t offset;
};

extern const struct schema_field schema_fields[SCHEMA_FIELDS];

static inline void *schema_field_of(const struct job_record *record, int field) {
    return (char *)record + schema_fields[field].offset;
}

/* Creates or migrates the tables. A file that is not ours to write is left untouched. */
bool schema_prepare(struct database *database, struct buffer *error);
