/* What the files of this folder share. */
#pragma once

#include "daemon/base/clock.h"
#include "daemon/jobs/lookout.h"
#include "daemon/jobs/pools.h"
#include "daemon/jobs/saving.h"
#include "daemon/jobs/schedule.h"
#include "daemon/jobs/tasks.h"

#include <pthread.h>

enum stop_stage {
    STOP_NOT_YET,
    STOP_DRAINING,
    STOP_FINISHING,
    STOP_NOW
};

struct jobs {
    uv_loop_t *loop;
    struct config *config;
    char *state_dir;
    struct jobs_observer observer;
    int64_t opened_at;

    struct reader *reader; /* for single jobs: a few pages, where a scan would hold up the loop */
    struct saving saving;

    struct job *by_id;
    struct keyed_job *by_key;
    struct dependants *by_parent, *doomed;
    int failed_since_commit; /* by a dependency */
    size_t queued_bytes, peak_bytes;
    bool lining_up; /* jobs take their places, and none enters a pool yet */

    struct task *tasks;
    struct pool *pools, *callers;
    struct schedule delays, times_of_day;
    uv_timer_t replenish_timer, rejection_timer;
    int64_t warned_of_resources_at;

    struct buffer dropped; /* ids of discard_oldest's victims, until their successor is in */
    struct buffer cancels_pending; /* ids of jobs that were neither in the queue nor started */
    uv_timer_t cancel_timer;
    struct attempt *attempts, *gates_to_open;
    int64_t jobs_in_pools, abandoned_attempts;
    uv_timer_t poll_timer;
    uint64_t report_millisecond, flooded_at; /* on the loop's clock */
    int recent_reports;
    struct lookout lookout;

    enum stop_stage stage;
    uint64_t last_commit_before_stop;
    uv_timer_t abandon_timer;
    struct buffer returned;
    void (*stopped)(void *context, bool all_saved);
    void *stopped_context;

    /* Shared with the workers. */
    struct mailbox mailbox;
    atomic_bool polling, pools_have_news, store_is_behind;
    atomic_int careful_starts; /* idempotent starts still to be synced after an unclean exit */
    pthread_mutex_t config_lock;
    uv_async_t wakeup;
};

static inline struct jobs *jobs_of(const struct job *job) {
    return job->task->jobs;
}

/* libuv's timers count milliseconds from a cached, truncated time; this one is never early. */
static inline void timer_start(uv_timer_t *timer, uv_timer_cb expired, int64_t duration) {
    uv_update_time(timer->loop);
    uv_timer_start(timer, expired, duration / MILLISECOND + 2, 0);
}

static inline int64_t recent_average(int64_t average, int64_t latest) {
    return average + (latest - average) / 4;
}

/* How long to wait when the system is out of threads, processes or descriptors. */
#define RESOURCE_RETRY (250 * MILLISECOND)

/* Logs that `what` could not be started, at most every few seconds. */
void jobs_warn_of_resources(struct jobs *jobs, const char *what, const char *cause);
/* Whether the daemon can take this job into memory now. */
bool jobs_check_capacity(struct jobs *jobs, const struct job_record *record,
                         struct rpc_error *error);
