/* The writing side of the job store. Its own thread commits one batch at a time, appends the
 * batch's lines to the error log, and prunes history in between. One other thread calls these
 * functions. */
#pragma once

#include "daemon/store/record.h"

enum {
    STORED_NOT_YET = -1,
    STORED_UNKNOWN = -2, /* its row may have been pruned, or name another pool */
};

struct store_write {
    struct job_record record; /* its task and pool names must live as long as the store */
    int stored_state;         /* the state in its row, or one of the above */
    int64_t *parents;         /* dependencies yet to succeed; needed with one of the above */
    size_t parent_count;
};

enum store_outcome {
    STORE_SAVED,
    STORE_NOT_SAVED,
    STORE_UNKNOWN
};

struct store_status {
    int64_t first_free_id; /* no id from here on has been given out */
    bool stopped_cleanly;
};

struct store_batch {
    struct store_write *writes;
    size_t count;
    /* Called on the store's thread when `writes` are done with. True if it has put more there. */
    bool (*refill)(struct store_batch *batch);
    struct buffer error_lines;
    struct store_status status; /* left as it is if first_free_id is 0 */

    enum store_outcome outcome;
    char message[512];
};

struct store_settings {
    const char *error_log;
    int64_t max_error_log, keep_succeeded, keep_failed, max_history;
};

struct store;

/* The caller holds the lock on `state_dir`. Completes the error log after a crash. *fatal says that
 * the store is damaged or not ours to touch. */
struct store *store_open(const char *state_dir, const struct store_settings *settings,
                         struct store_status *status, struct buffer *error, bool *fatal);
/* `done` is called on the store's thread after each batch. */
int store_start(struct store *store, void (*done)(void *context), void *context);
/* The batch is the store's until `done`. */
void store_commit(struct store *store, struct store_batch *batch);
/* Also reopens the error log. */
void store_configure(struct store *store, const struct store_settings *settings);
void store_close(struct store *store);
