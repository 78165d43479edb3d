/* A job's life, from admission to its stored end.
 *
 * The loop thread owns every job and calls everything here. Workers and the store's thread only
 * report back to it, so no job needs a lock. A job is in memory until its end is on disk. */
#pragma once

#include "config/config.h"
#include "daemon/store/reader.h"
#include "proto/rpc_error.h"

#include <uv.h>

struct jobs;
struct job;
struct pool;
struct task;

/* Opens the store and brings back its unfinished jobs. *fatal says that trying again is useless. */
struct jobs *jobs_open(uv_loop_t *loop, struct config *config, struct buffer *error, bool *fatal);
/* After `stopped`. Closes its handles; once the loop has run out, jobs_free releases the rest.
 * False if an in_process plugin still hangs, in which case the process can only exit. */
bool jobs_close(struct jobs *jobs);
void jobs_free(struct jobs *jobs);

/* Each turn of the loop, in this order. Collect takes in the threads' reports. Dispatch hands them
 * what has gathered, so a burst costs one wake-up and one sync. Release follows the replies. */
void jobs_collect(struct jobs *jobs);
void jobs_dispatch(struct jobs *jobs);
void jobs_release(struct jobs *jobs);
/* Whether news is so near that the loop should take another turn instead of sleeping. */
bool jobs_await_news(struct jobs *jobs);

/* Callbacks only note what happened; they do not call back in. */
struct jobs_observer {
    void *context;
    void (*job_changed)(void *context, const struct job *job); /* may be NULL */
    /* Commits up to `serial` have been tried. `logged`: the error log grew. */
    void (*committed)(void *context, uint64_t serial, bool logged);
};

void jobs_observe(struct jobs *jobs, struct jobs_observer observer);
/* Hurries all changes so far to the store. Returns the commit to wait for, or 0 for none. */
uint64_t jobs_save_now(struct jobs *jobs);

/* For uv_close, on a handle that was allocated by itself. */
static inline void free_handle(uv_handle_t *handle) {
    free(handle);
}

/* Configuration and pools */

const struct config *jobs_config(const struct jobs *jobs);
void jobs_reconfigure(struct jobs *jobs, struct config *config);
void jobs_reopen_error_log(struct jobs *jobs);
const struct task_config *jobs_task_config(struct jobs *jobs, const char *name);
struct pool *jobs_find_pool(struct jobs *jobs, const char *name);
bool pool_tune(struct pool *pool, const json_t *changes, struct buffer *error);
void pool_set_paused(struct pool *pool, bool paused);
/* How many workers there could be at once. */
int64_t jobs_most_workers(const struct jobs *jobs);

/* Submitting */

/* A submitter's place in line at a full pool. */
struct room_ticket {
    void (*try_again)(struct room_ticket *ticket);
    struct pool *pool; /* NULL when not in line */
    struct room_ticket *prev, *next;
};

void room_ticket_leave(struct room_ticket *ticket);

struct submission {
    struct job_record record; /* the task, uid, priority and texts; run_at for a time of day */
    int64_t delay;
    const int64_t *parents; /* distinct ids, as in record.after */
    size_t parent_count;
    bool is_run; /* nothing is acknowledged before the result */
    struct room_ticket *ticket;
};

enum submit_status {
    SUBMIT_REFUSED,
    SUBMIT_BLOCKED, /* the ticket is in line; send the same again at its try_again */
    SUBMIT_ACCEPTED,
    SUBMIT_CALLER_RUNS,
    SUBMIT_DUPLICATE,
};

/* A job as clients may see it: never further on than the disk. Valid until the next call here. */
struct job_view {
    struct job_record record;
    struct job *live; /* NULL once the job has left memory */
};

/* Sets view->live for a new job, and the whole view for a duplicate. */
enum submit_status jobs_submit(struct jobs *jobs, const struct submission *submission,
                               struct job_view *view, struct rpc_error *error);

/* Looking at a job, and changing it */

bool jobs_find(struct jobs *jobs, int64_t id, enum reader_depth depth, struct job_view *view,
               struct rpc_error *error);
/* NULL if the job is not in memory. */
struct job *jobs_find_live(const struct jobs *jobs, int64_t id);
void job_get_view(const struct job *job, struct job_view *view);
/* The id of the user's job with that key, or 0 and an error. */
int64_t jobs_find_key(struct jobs *jobs, const struct job_record *task_uid_and_key,
                      struct rpc_error *error);
void job_cancel(struct job *job, bool unless_running);
/* `view` comes from jobs_find with READ_WHOLE. Returns the job, back in memory, or NULL. */
struct job *jobs_retry(struct jobs *jobs, const struct job_view *view, struct rpc_error *error);

enum job_event {
    JOB_SAVED = 1, /* all its changes before the watch began are on disk */
    JOB_ENDED = 2,
    JOB_WROTE = 4,
    JOB_SET_ASIDE = 8,  /* it stays stored for the daemon's next start */
    JOB_NOT_SAVED = 16, /* sent unasked, if the job is withdrawn or JOB_SAVED cannot come */
};

struct job_watch {
    unsigned events;
    /* Called once, after the watch is taken off the job. */
    void (*notify)(struct job_watch *watch, const struct job *job, enum job_event event);
    struct job *job;
    uint64_t commit;
    struct job_watch *prev, *next;
};

/* If the job is already saved, ended or set aside as asked, it notifies at once. */
void job_watch(struct job *job, struct job_watch *watch);
void job_unwatch(struct job_watch *watch);
/* What to answer on JOB_SET_ASIDE or JOB_NOT_SAVED. */
void job_explain_event(const struct job *job, enum job_event event, struct rpc_error *error);

/* Stopping, in three stages */

/* Refuses new jobs and drains the queues. `stopped` is called once all is over and stored. */
void jobs_shutdown(struct jobs *jobs, void (*stopped)(void *context, bool all_saved),
                   void *context);
/* Sets the queued jobs aside and lets the running ones finish. */
void jobs_end_drain(struct jobs *jobs);
/* Also ends the running ones. */
void jobs_shutdown_now(struct jobs *jobs);
bool jobs_are_stopping(const struct jobs *jobs);
/* The ids of the jobs taken back out of the queues, as a JSON array. */
void jobs_write_returned(const struct jobs *jobs, struct buffer *out);
