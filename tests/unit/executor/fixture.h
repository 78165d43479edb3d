/* Jobs that run until a test lets them go, and a pool whose hooks are counted. */
#pragma once

#include "daemon/base/alloc.h"
#include "daemon/base/clock.h"
#include "daemon/executor/executor.h"
#include "tests/unit/suite.h"

#include <errno.h>
#include <stdatomic.h>
#include <unistd.h>

#define PATIENCE (30 * SECOND)
#define HOUR (3600 * SECOND)

/* Waits for something that other threads are about to make true. */
#define AWAIT(condition)                                                                           \
    for (int64_t since = clock_monotonic(); !(condition);)                                         \
    keep_waiting(since, #condition, __FILE__, __LINE__)
void keep_waiting(int64_t since, const char *condition, const char *file, int line);

struct job {
    struct executor_task task;
    _Atomic(enum executor_outcome) outcome, before_outcome, after_outcome;
    int gate;               /* an eventfd, or -1 for a job that ends at once */
    atomic_int start_order; /* from 1 */
    atomic_bool running, interrupted;
    atomic_int runs, releases[3];    /* by enum executor_release */
    char thread[64];                 /* where it ran */
    void (*action)(struct job *job); /* as it starts */
    void (*on_release)(struct job *job);
};

/* The jobs live until the test ends. A held one runs until it is finished or interrupted. */
struct job *quick_job(void);
struct job *held_job(void);
/* Lets the job go, and waits for its release. */
void finish(struct job *job);
void await_completion(struct job *job);
/* Executes a new held job, checks how it was admitted and, unless queued, awaits its start. */
struct job *admit(enum executor_admission expected);

struct hook_counts {
    atomic_int before, after, failures, uncaught, idle, exits, room, thread_failed, terminated;
};

extern struct executor *pool;
extern struct hook_counts seen;
extern atomic_bool threads_fail;
/* new_pool uses these; a test may change them first. */
extern struct executor_hooks hooks;

struct executor_settings sizes(int core_size, int max_size, int64_t queue_capacity);
void new_pool(struct executor_settings settings);
/* Stops and frees the pool and the jobs, and zeroes the counts. */
void end_pool(void);
struct executor_stats stats(void);

/* A suite whose tests each end with end_pool. The list ends with NULL. */
Suite *pool_suite(const char *name, const TTest *const *tests);
