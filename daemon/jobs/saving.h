/* Group commit. Changed jobs gather while the store's thread writes the batch before them, so one
 * sync serves many jobs and a job that changed twice is written once. */
#pragma once

#include "daemon/jobs/snapshot.h"

struct saving {
    struct store *store;
    struct job *first_dirty, *last_dirty;
    size_t dirty_count, result_bytes;
    struct buffer error_lines;
    bool hurried;
    int awaited_attempts; /* a hurried commit waits for these to end, for 2 ms at most */
    int64_t began_at, usual_commit_time;
    uv_timer_t timer;

    int64_t next_id;
    int64_t reserved_ids; /* ids below this will not be given out again after a crash */
    bool closing;         /* commits now record a clean stop */

    uint64_t last_begun, last_tried; /* commits count from 1 */
    struct snapshot snapshot;
    atomic_bool batch_done;
    char *failure; /* why the last commit failed, or NULL */
};

bool saving_open(struct jobs *jobs, bool *stopped_cleanly, struct buffer *error, bool *fatal);
int saving_start(struct jobs *jobs);
void saving_free(struct jobs *jobs);

/* A change is written within about 20 ms; after saving_soon within 2; and after saving_hurry as
 * soon as the store is free. */
void saving_note_change(struct job *job);
void saving_soon(struct jobs *jobs);
void saving_hurry(struct jobs *jobs);
/* Whether the store is keeping up well enough for job `id` to run ahead of it. */
bool saving_allows_unsynced(const struct jobs *jobs, int64_t id);
void saving_explain_refusal(const struct saving *saving, struct rpc_error *error);
bool saving_is_idle(const struct saving *saving);
/* Whether the result of some attempt has yet to reach the disk. */
bool saving_holds_outcomes(const struct saving *saving);

void saving_collect(struct jobs *jobs);
void saving_dispatch(struct jobs *jobs);
