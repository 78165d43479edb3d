#include "daemon/store/store.h"

#include "daemon/base/clock.h"
#include "daemon/store/checkpoint.h"
#include "daemon/store/error_file.h"
#include "daemon/store/output.h"
#include "daemon/store/prune.h"
#include "daemon/store/schema.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    PRUNE_BUDGET = 1024,
    OUTBOX_BYTES = 1 << 20
};

struct store {
    char *state_dir;
    void (*done)(void *context);
    void *context;
    pthread_t thread;
    bool started;

    pthread_mutex_t lock; /* guards the next five */
    pthread_cond_t changed;
    struct store_batch *batch;
    struct store_settings new_settings;
    char *new_error_log;
    bool closing;

    struct writer writer;
    struct store_settings settings;
    struct error_file error_file;
    size_t outbox_bytes;
    int64_t upkeep_at; /* monotonic */
    bool tallies_loaded;
    int commits_since_checkpoint;
};

/* Lines leave the outbox once they are safe in the log file. */
static void empty_outbox(struct store *store) {
    if (store->outbox_bytes == 0)
        return;
    error_file_sync(&store->error_file);
    database_begin(&store->writer.database);
    database_run(&store->writer.database, "DELETE FROM outbox");
    if (database_commit(&store->writer.database))
        store->outbox_bytes = 0;
}

static void complete_error_log(struct store *store) {
    struct database *database = &store->writer.database;
    AUTO_BUFFER struct buffer lines = {0};
    sqlite3_stmt *row = database_query(database, "SELECT lines FROM outbox ORDER BY id");
    while (database_step(database, row)) {
        struct slice text = database_column_text(row, 0);
        buffer_add(&lines, text.data, text.size);
    }
    error_file_complete(&store->error_file, buffer_slice(&lines));
    store->outbox_bytes = lines.size;
}

static void make_room_in_error_log(struct store *store, size_t size) {
    bool rotate = error_file_would_exceed(&store->error_file, size, store->settings.max_error_log);
    if (rotate || store->outbox_bytes > OUTBOX_BYTES)
        empty_outbox(store);
    /* The outbox is compared with the current file only. */
    if (rotate && store->outbox_bytes == 0)
        error_file_rotate(&store->error_file);
}

/* Returns the number of jobs. */
static size_t commit(struct store *store, struct store_batch *batch) {
    struct database *database = &store->writer.database;
    struct slice lines = buffer_slice(&batch->error_lines);
    if (lines.size)
        make_room_in_error_log(store, lines.size);

    database_begin(database);
    size_t count = 0;
    do {
        writer_write(&store->writer, batch->writes, batch->count);
        count += batch->count;
    } while (batch->refill(batch));
    if (batch->status.first_free_id)
        database_run(database, "UPDATE daemon SET first_free_id = ?, stopped_cleanly = ?",
                     batch->status.first_free_id, batch->status.stopped_cleanly);
    if (lines.size) {
        sqlite3_stmt *row = database_query(database, "INSERT INTO outbox (lines) VALUES (?)");
        database_bind_text(row, 1, lines);
        database_finish(database, row);
    }
    if (tallies_commit(&store->writer.tallies, database)) {
        batch->outcome = STORE_SAVED;
        error_file_append(&store->error_file, lines);
        store->outbox_bytes += lines.size;
        store->upkeep_at = MIN(store->upkeep_at, clock_monotonic() + SECOND / 4);
    } else {
        /* A commit whose sync failed is whole in the WAL, and a crash can bring it back. */
        bool unknown = database->failure == SQLITE_IOERR_FSYNC ||
                       database->failure == SQLITE_IOERR_DIR_FSYNC ||
                       database->failure == SQLITE_IOERR_SHMSIZE;
        batch->outcome = unknown ? STORE_UNKNOWN : STORE_NOT_SAVED;
        snprintf(batch->message, sizeof batch->message, "%s", database->message);
        writer_forget_origins(&store->writer);
    }
    return count;
}

static void upkeep(struct store *store, size_t last_batch) {
    empty_outbox(store);
    if (!store->tallies_loaded) {
        database_clear_failure(&store->writer.database);
        tallies_load(&store->writer.tallies, &store->writer.database);
        store->tallies_loaded = !store->writer.database.failure;
    }
    /* Twice the batch, so that pruning outpaces any load. */
    int64_t due = prune_step(&store->writer, store->state_dir, &store->settings,
                             PRUNE_BUDGET + 2 * (int64_t)last_batch);
    int64_t wait = due - clock_wall();
    store->upkeep_at = clock_after(clock_monotonic(), wait <= 0 ? 0 : MAX(wait, SECOND / 4));
}

static void apply_settings(struct store *store, struct store_settings settings, char *error_log) {
    empty_outbox(store);
    error_file_close(&store->error_file);
    error_file_open(&store->error_file, error_log);
    free(error_log);
    store->settings = settings;
    store->upkeep_at = 0;
}

static void *run(void *argument) {
    struct store *store = argument;
    pthread_setname_np(pthread_self(), "store");
    pthread_mutex_lock(&store->lock);
    while (store->batch || !store->closing) {
        struct store_batch *batch = store->batch;
        char *error_log = store->new_error_log;
        struct store_settings settings = store->new_settings;
        if (!batch && !error_log && clock_monotonic() < store->upkeep_at) {
            struct timespec until = clock_timespec(store->upkeep_at);
            pthread_cond_clockwait(&store->changed, &store->lock, CLOCK_MONOTONIC, &until);
            continue;
        }
        store->batch = NULL;
        store->new_error_log = NULL;
        pthread_mutex_unlock(&store->lock);

        size_t count = 0;
        if (error_log)
            apply_settings(store, settings, error_log);
        if (batch) {
            count = commit(store, batch);
            store->done(store->context);
        }
        if (clock_monotonic() >= store->upkeep_at)
            upkeep(store, count);
        pthread_mutex_lock(&store->lock);
    }
    pthread_mutex_unlock(&store->lock);
    empty_outbox(store);
    return NULL;
}

/* SQLite would make the file readable by all, and gives its WAL the same mode. */
static int create_files(const char *state_dir) {
    AUTO_FREE char *path = xasprintf("%s/jobs.db", state_dir);
    int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0)
        return -errno;
    close(fd);
    return output_make_folder(state_dir);
}

static bool read_status(struct database *database, struct store_status *status) {
    status->first_free_id = database_run(
        database,
        "SELECT max(first_free_id, (SELECT coalesce(max(id), 0) + 1 FROM jobs)) FROM daemon");
    status->stopped_cleanly = database_run(database, "SELECT stopped_cleanly FROM daemon") > 0;
    return status->first_free_id > 0;
}

struct store *store_open(const char *state_dir, const struct store_settings *settings,
                         struct store_status *status, struct buffer *error, bool *fatal) {
    int failure = create_files(state_dir);
    if (failure) {
        buffer_printf(error, "cannot open the store in %s: %s", state_dir, strerror(-failure));
        return NULL;
    }
    struct store *store = xmalloc(sizeof *store);
    *store = (struct store){.state_dir = xstrdup(state_dir),
                            .settings = *settings,
                            .error_file.fd = -1,
                            .lock = PTHREAD_MUTEX_INITIALIZER,
                            .changed = PTHREAD_COND_INITIALIZER};
    /* The statistics take a global lock in every allocation. */
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
    struct database *database = &store->writer.database;
    database_open(database, state_dir, SQLITE_OPEN_READWRITE);
    /* Until store_start, so that closing a store we refuse does not fold its WAL into it. */
    sqlite3_db_config(database->handle, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    if (schema_prepare(database, error)) {
        if (read_status(database, status)) {
            error_file_open(&store->error_file, settings->error_log);
            complete_error_log(store);
            return store;
        }
        database_fail_as_damaged(database, "it has no next id");
        buffer_add_text(error, database->message);
    }
    *fatal = !database->failure || database->failure == SQLITE_CORRUPT;
    store_close(store);
    return NULL;
}

int store_start(struct store *store, void (*done)(void *context), void *context) {
    store->done = done;
    store->context = context;
    sqlite3_db_config(store->writer.database.handle, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0, NULL);
    checkpoint_when_due(store->writer.database.handle, &store->commits_since_checkpoint);
    int error = pthread_create(&store->thread, NULL, run, store);
    store->started = !error;
    return -error;
}

static void unlock_and_wake(struct store *store) {
    pthread_mutex_unlock(&store->lock);
    pthread_cond_signal(&store->changed);
}

void store_commit(struct store *store, struct store_batch *batch) {
    pthread_mutex_lock(&store->lock);
    store->batch = batch;
    unlock_and_wake(store);
}

void store_configure(struct store *store, const struct store_settings *settings) {
    pthread_mutex_lock(&store->lock);
    store->new_settings = *settings;
    free(store->new_error_log);
    store->new_error_log = xstrdup(settings->error_log);
    unlock_and_wake(store);
}

void store_close(struct store *store) {
    if (!store)
        return;
    if (store->started) {
        pthread_mutex_lock(&store->lock);
        store->closing = true;
        unlock_and_wake(store);
        pthread_join(store->thread, NULL);
    }
    writer_forget_origins(&store->writer);
    database_close(&store->writer.database);
    error_file_close(&store->error_file);
    free(store->new_error_log);
    free(store->state_dir);
    free(store);
}
