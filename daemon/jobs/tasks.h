/* The running counterparts of the config's tasks. Like pools, they last as long as the daemon. */
#pragma once

#include "daemon/jobs/counters.h"
#include "daemon/jobs/job_heap.h"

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

/* Makes the tasks match jobs->config, after the pools. */
void tasks_apply_config(struct jobs *jobs);
struct task *tasks_find(struct jobs *jobs, const char *name);
/* Finds one by name, or makes a retired one. */
struct task *tasks_named(struct jobs *jobs, const char *name);
void tasks_free(struct jobs *jobs);
