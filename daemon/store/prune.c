#include "daemon/store/prune.h"

#include "daemon/base/clock.h"
#include "daemon/store/output.h"
#include "daemon/store/schema.h"

#include <sys/param.h>

struct oldest {
    int64_t state, ended_at, origin, block;
};

struct pruning {
    struct writer *writer;
    const char *state_dir;
    const struct store_settings *settings;
    bool has_dependencies;
};

static struct oldest find_oldest(struct database *database, int first_state, int last_state) {
    struct oldest oldest = {.ended_at = FOREVER};
    for (int state = first_state; state <= last_state; state++) {
        sqlite3_stmt *row =
            database_query(database,
                           "SELECT oldest_end, origin, block FROM tallies WHERE "
                           "state = ? AND oldest_end > 0 ORDER BY oldest_end LIMIT 1",
                           state);
        if (database_step(database, row) && sqlite3_column_int64(row, 0) < oldest.ended_at)
            oldest = (struct oldest){state, sqlite3_column_int64(row, 0),
                                     sqlite3_column_int64(row, 1), sqlite3_column_int64(row, 2)};
        sqlite3_reset(row);
    }
    return oldest;
}

static bool is_too_large(const struct pruning *pruning) {
    const struct tallies *tallies = &pruning->writer->tallies;
    return tallies->history_size + tallies->history_change > pruning->settings->max_history;
}

static void remove_belongings(const struct pruning *pruning, struct tallied_job job, bool has_files,
                              bool has_payload) {
    struct database *database = &pruning->writer->database;
    if (has_files)
        output_remove(pruning->state_dir, job.id);
    if (has_payload)
        database_run(database, "DELETE FROM payloads WHERE id = ?", job.id);
    if (pruning->has_dependencies)
        database_run(database, "DELETE FROM dependencies WHERE child = ?", job.id);
    if (pruning->has_dependencies && job.state == JOB_SUCCEEDED)
        database_run(database, "DELETE FROM dependencies WHERE parent = ?", job.id);
}

/* Removes the block's jobs in that state that ended by `cutoff`, or with FOREVER as many as it
 * takes to fit max_history. Returns how many. */
static int64_t prune_block(const struct pruning *pruning, struct oldest oldest, int64_t cutoff) {
    struct database *database = &pruning->writer->database;
    int64_t first = oldest.block * SCHEMA_BLOCK_IDS, last = first + SCHEMA_BLOCK_IDS - 1;
    struct tallied_job job = {.id = first - 1, .state = oldest.state};
    int64_t count = 0;
    sqlite3_stmt *row =
        database_query(database,
                       "SELECT id, origin, size, file_bytes, args IS NULL FROM jobs "
                       "WHERE id BETWEEN ? AND ? AND state = ? AND ended_at <= ?",
                       first, last, job.state, cutoff);
    for (; (cutoff != FOREVER || is_too_large(pruning)) && database_step(database, row); count++) {
        job.id = sqlite3_column_int64(row, 0);
        job.origin = sqlite3_column_int64(row, 1);
        job.size = sqlite3_column_int64(row, 2);
        tallies_count(&pruning->writer->tallies, job, -1);
        remove_belongings(pruning, job, sqlite3_column_int64(row, 3), sqlite3_column_int(row, 4));
    }
    sqlite3_reset(row);
    database_run(database,
                 "DELETE FROM jobs WHERE id BETWEEN ? AND ? AND state = ? AND ended_at <= ?", first,
                 job.id, job.state, cutoff);
    tallies_write(&pruning->writer->tallies, database);
    database_run(database,
                 "UPDATE tallies SET oldest_end = (SELECT min(ended_at) FROM jobs "
                 "  WHERE id BETWEEN ?1 AND ?2 AND origin = ?3 AND state = ?4) "
                 "WHERE origin = ?3 AND state = ?4 AND block = ?5",
                 first, last, oldest.origin, oldest.state, oldest.block);
    return count;
}

int64_t prune_step(struct writer *writer, const char *state_dir,
                   const struct store_settings *settings, int64_t budget) {
    struct database *database = &writer->database;
    int64_t now = clock_wall(), due = now;
    database_begin(database);
    struct pruning pruning = {writer, state_dir, settings,
                              database_run(database, "SELECT 1 FROM dependencies LIMIT 1") > 0};
    while (budget > 0 && due <= now) {
        struct oldest success = find_oldest(database, JOB_SUCCEEDED, JOB_SUCCEEDED);
        struct oldest failure = find_oldest(database, JOB_FAILED, JOB_DISCARDED);
        int64_t success_due = clock_after(success.ended_at, settings->keep_succeeded);
        int64_t failure_due = clock_after(failure.ended_at, settings->keep_failed);
        struct oldest first_to_go = success.ended_at != FOREVER ? success : failure;
        if (success_due <= now)
            budget -= prune_block(&pruning, success, now - settings->keep_succeeded);
        else if (failure_due <= now)
            budget -= prune_block(&pruning, failure, now - settings->keep_failed);
        else if (is_too_large(&pruning) && first_to_go.ended_at != FOREVER)
            budget -= prune_block(&pruning, first_to_go, FOREVER);
        else
            due = MIN(success_due, failure_due);
        budget -= 8; /* the search, so that nearly empty blocks also use the budget up */
    }
    return tallies_commit(&writer->tallies, database) ? due : now + 10 * SECOND;
}
