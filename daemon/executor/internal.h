/* The pool's state, shared by the files of this folder.
 *
 * Unlike the JDK's, the main lock also guards the queue and every change of ctl. Admitting a task
 * and choosing a worker's next move are thus each one step, which is what lets an idle worker count
 * as room, and the JDK's re-checks have nothing left to catch. No task or hook runs under it, but
 * for the thread factory. */
#pragma once

#include "daemon/executor/task_queue.h"
#include "daemon/executor/thread.h"

#include <sys/param.h>

#define COUNT_BITS 29
#define COUNT_MASK ((1U << COUNT_BITS) - 1)

/* For code that runs for every task with the main lock held, and so bounds the pool's speed. */
#define HOT inline __attribute__((always_inline))

struct worker {
    struct executor *pool;
    struct executor_thread thread;
    /* Held from taking a task until finding no next one: a worker whose lock is free is idle. */
    struct lock lock;
    struct executor_task *first_task;
    struct executor_task *finished_task; /* not yet released */
    struct task_run borrowed;
    size_t borrowed_started;
    bool asleep;
    LIST_ENTRY(worker) link, sleeper_link;
};

struct executor {
    struct lock main_lock;
    atomic_uint ctl; /* the run state above COUNT_BITS, the worker count below */
    int idle_count;  /* workers without a task: asleep, on their way to sleep or waking */
    int waking_count;
    int thread_error; /* still to be reported */
    bool paused, wakeups_held, room_wanted, factory_failing;
    int64_t completed_task_count;
    LIST_HEAD(, worker) sleepers; /* the most recent first */

    struct task_queue queue;
    int64_t borrowed_count; /* still counted as queued */
    /* Tasks that idle workers are about to take, never more than idle_count. They count as running.
     * Whichever worker comes first takes the first, so short tasks need not wake one each. */
    struct task_queue promised;

    struct executor_settings settings; /* owns the prefix */
    struct executor_hooks hooks;

    LIST_HEAD(, worker) workers; /* also those that have left the count but not yet ended */
    int largest_pool_size;
    int drains; /* calls that are handing queued tasks back */
    uint64_t threads_made;
    bool untimed_sleepers;
    bool has_exited_thread;
    pthread_t exited_thread; /* joined by the next worker to end, or by executor_free */
};

static inline enum executor_state run_state_of(unsigned ctl) {
    return ctl >> COUNT_BITS;
}

static inline enum executor_state run_state(const struct executor *pool) {
    return run_state_of(atomic_load_explicit(&pool->ctl, memory_order_acquire));
}

static inline int worker_count(const struct executor *pool) {
    return atomic_load_explicit(&pool->ctl, memory_order_relaxed) & COUNT_MASK;
}

static inline void release_task(struct executor_task *task, enum executor_release why) {
    if (task->ops->release)
        task->ops->release(task, why);
}

/* The rest need the main lock. */

static inline void advance_run_state(struct executor *pool, enum executor_state state) {
    if (run_state(pool) < state)
        pool->ctl = (unsigned)state << COUNT_BITS | worker_count(pool);
}

/* Whether a task could start at once. Workers beyond a lowered max size are about to leave. */
static inline bool has_free_worker(const struct executor *pool) {
    int unpromised = pool->idle_count - pool->promised.size;
    return unpromised > 0 && unpromised > worker_count(pool) - pool->settings.max_size &&
           !pool->paused;
}

/* A full queue always has a task for discard-oldest to drop. */
static inline bool queue_has_room(const struct executor *pool) {
    return pool->queue.size + (pool->queue.size ? pool->borrowed_count : 0) <
           pool->settings.queue_capacity;
}

/* Starts a worker if the state allows it and there are fewer than `bound`. */
bool add_worker(struct executor *pool, struct executor_task *first_task, int bound);
void put_back_borrowed(struct worker *worker, size_t keep);
/* Starts the workers that queued tasks would have been given, had they arrived now. */
void add_owed_workers(struct executor *pool);
/* Makes idle workers look at the state and settings again. No task can notice it. */
void interrupt_idle_workers(struct executor *pool);
/* Ends every change: releases the main lock and does what the change calls for, be it waking a
 * worker, calling a hook or terminating. */
void unlock_and_signal(struct executor *pool);

/* Removes the queued tasks that match, and releases them as returned. Releases the main lock. */
void unlock_and_return_tasks(struct executor *pool, task_match *match);
