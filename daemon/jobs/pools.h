/* The running counterparts of the config's pools and tasks. Jobs and the store point at them and at
 * their names, so they last as long as the daemon, retired once they leave the config. */
#pragma once

#include "daemon/jobs/histogram.h"
#include "daemon/jobs/job_heap.h"

struct counters {
    int64_t jobs[JOB_STATES]; /* now in each state, or so far for the final ones */
    int64_t retried;
    struct histogram queue_wait, run_time;
};

struct pool {
    struct jobs *jobs;
    char *name;
    struct pool_settings settings;
    struct executor *executor; /* NULL once a retired pool has terminated */
    bool retired, paused, wakeups_held;
    struct job_heap waiting_for_room;
    struct room_ticket *line;
    atomic_bool has_room, terminated;
    atomic_int thread_error;
    int64_t rejected_count;
    struct counters counters;
    struct pool *next;
};

struct task {
    struct jobs *jobs;
    char *name;
    /* Workers read it under jobs->config_lock. A retired task keeps its last one, for the jobs that
     * are in a pool already; one known only from the store has none. */
    const struct task_config *config;
    bool retired;
    struct pool *pool;
    int64_t usual_run_time;
    int slots_taken;
    bool over_limit; /* only during placement_review */
    struct job_heap waiting_for_slot;
    int64_t rejections_this_second;
    struct counters counters;
    UT_hash_handle hh;
};

/* Makes pools and tasks match jobs->config. */
void pools_apply_config(struct jobs *jobs);
/* These find one by name, or make a retired one. */
struct task *pools_task_named(struct jobs *jobs, const char *name);
struct pool *pools_pool_named(struct jobs *jobs, const char *name);
struct task *pools_find_task(struct jobs *jobs, const char *name);

/* Acts on what the executors' hooks have reported. */
void pools_collect(struct jobs *jobs);
void pools_free(struct jobs *jobs);

/* Offers the job to `pool`, which for a caller-run job is not its own. Moves it to JOB_QUEUED only
 * through pool_entered, so a new job can still be refused without a trace. */
enum executor_admission pool_offer(struct pool *pool, struct job *job, bool apply_policy);
void pool_entered(struct job *job, enum executor_admission admission);
/* False if a worker has the job already. */
bool pool_take_back(struct job *job);
void pools_release_wakeups(struct jobs *jobs);

void pool_join_line(struct pool *pool, struct room_ticket *ticket);
void pool_call_next_in_line(struct pool *pool);
