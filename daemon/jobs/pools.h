/* The running counterparts of the config's pools. Jobs and the store point at them and at their
 * names, so they last as long as the daemon, retired once they leave the config. */
#pragma once

#include "daemon/jobs/counters.h"
#include "daemon/jobs/job_heap.h"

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

/* Makes the pools match jobs->config. */
void pools_apply_config(struct jobs *jobs);
/* Finds one by name, or makes a retired one. */
struct pool *pools_pool_named(struct jobs *jobs, const char *name);
/* Acts on what the executors' hooks have reported. */
void pools_collect(struct jobs *jobs);
void pools_free(struct jobs *jobs);
