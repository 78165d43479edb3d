/* The jobs of one commit, copied for the store's thread so that the loop can change them. */
#pragma once

#include "daemon/jobs/job.h"
#include "daemon/store/store.h"

#include <semaphore.h>

/* What the commit says of a job. The job is kept in memory while it is `saving`. */
struct snapshot_entry {
    struct job *job;
    const struct pool *pool;
    enum job_state state;
};

struct snapshot {
    struct store_batch batch;
    struct snapshot_entry *entries;
    size_t count, copied;
    sem_t all_copied;
    int64_t loop_waited;
};

/* Hands the store `batch`, with writes for the `count` dirty jobs from `first` on. A copy of a
 * whole backlog would double its memory, so a huge one goes in parts, and this returns once
 * the last is copied. */
void snapshot_commit(struct snapshot *snapshot, struct store *store, struct store_batch batch,
                     struct job *first, size_t count);
/* Once the store is done. The batch's outcome and message stay. */
void snapshot_free(struct snapshot *snapshot);
