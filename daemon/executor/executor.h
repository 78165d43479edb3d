/* A thread pool with the behaviour of java.util.concurrent.ThreadPoolExecutor. Any thread may call
 * any function. Times are microseconds. Failures are negative errno values. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct executor;
struct executor_task;

enum executor_state {
    EXECUTOR_RUNNING,
    EXECUTOR_SHUTDOWN,
    EXECUTOR_STOP,
    EXECUTOR_TIDYING,
    EXECUTOR_TERMINATED,
};

enum executor_outcome {
    EXECUTOR_OK,
    EXECUTOR_FAILED, /* after_execute sees it, and the worker stays */
    EXECUTOR_FATAL,  /* Java's thrown exception: the worker ends and is replaced */
};

/* Why the pool is letting go of a task. */
enum executor_release {
    EXECUTOR_COMPLETED, /* it ran; its worker has counted it, and is idle, gone or on its next task
                         */
    EXECUTOR_DROPPED,   /* by a discard policy; on the thread that called execute */
    EXECUTOR_RETURNED,  /* by shutdown_now or drain_queue; in queue order, on the calling thread */
};

struct executor_task_ops {
    enum executor_outcome (*run)(struct executor_task *task);
    /* The pool's last touch of the task, with no lock held. Not called for a task that was refused
     * or removed. May be NULL. */
    void (*release)(struct executor_task *task, enum executor_release why);
};

/* Embed this in whatever the task needs. */
struct executor_task {
    const struct executor_task_ops *ops;
};

enum executor_admission {
    EXECUTOR_REFUSED,
    EXECUTOR_BY_CORE_WORKER,
    EXECUTOR_BY_QUEUE,
    EXECUTOR_BY_EXTRA_WORKER,
    EXECUTOR_BY_CALLER,
    EXECUTOR_DISCARDED,
};

/* Names one stay of a task in the queue, so that it can be removed without a search. */
typedef uint64_t executor_ticket;

enum executor_policy {
    EXECUTOR_ABORT,
    EXECUTOR_CALLER_RUNS,
    EXECUTOR_DISCARD,
    EXECUTOR_DISCARD_OLDEST,
};

#define EXECUTOR_UNBOUNDED INT64_MAX

struct executor_settings {
    int core_size, max_size;
    int64_t queue_capacity; /* 0 is direct hand-off; or EXECUTOR_UNBOUNDED */
    int64_t keep_alive;
    bool allow_core_timeout;
    bool threads_first;
    enum executor_policy policy;
    const char *thread_name_prefix; /* copied */
};

/* All are optional, and are called with no lock of the pool held. */
struct executor_hooks {
    void *context;
    enum executor_outcome (*before_execute)(void *context, struct executor_task *task);
    enum executor_outcome (*after_execute)(void *context, struct executor_task *task,
                                           enum executor_outcome outcome);
    /* On the dying worker, after after_execute and before the task's release. */
    void (*uncaught)(void *context, struct executor_task *task);
    /* On a worker that is about to sleep for lack of work, after its last task's release. */
    void (*worker_idle)(void *context);
    /* The last thing a worker does before it leaves the pool. */
    void (*worker_exit)(void *context);
    /* After try_execute was refused: once, when it is worth trying again. */
    void (*room)(void *context);
    void (*thread_failed)(void *context, int error);
    void (*terminated)(void *context);
};

struct executor_stats {
    enum executor_state state;
    bool paused;
    int pool_size, active_count, largest_pool_size;
    int64_t queue_size, task_count, completed_task_count;
};

int executor_new(const struct executor_settings *settings, const struct executor_hooks *hooks,
                 struct executor **pool);
/* Shuts down, waits for termination and joins the workers. */
void executor_free(struct executor *pool);

/* Higher priorities leave the queue first. `ticket` may be NULL. */
enum executor_admission executor_execute_at(struct executor *pool, struct executor_task *task,
                                            int32_t priority, executor_ticket *ticket);
/* The same without the rejection policy. */
enum executor_admission executor_try_execute(struct executor *pool, struct executor_task *task,
                                             int32_t priority, executor_ticket *ticket);
/* False if a worker has taken the task already. */
bool executor_remove_ticket(struct executor *pool, struct executor_task *task, int32_t priority,
                            executor_ticket ticket);

/* Between these two, tasks are admitted as ever but sleeping workers are not woken for them, so a
 * burst costs one wake-up. */
void executor_hold_wakeups(struct executor *pool);
void executor_release_wakeups(struct executor *pool);

/* All settings at once; an impossible set changes nothing. */
int executor_configure(struct executor *pool, const struct executor_settings *settings);
int executor_prestart_all_core_threads(struct executor *pool);
/* Starts the workers that queued tasks are owed, as after thread_failed. */
void executor_replenish(struct executor *pool);
/* A paused pool starts no task, and queues what it has room for. */
void executor_pause(struct executor *pool);
void executor_resume(struct executor *pool);
void executor_get_stats(struct executor *pool, struct executor_stats *stats);

void executor_shutdown(struct executor *pool);
void executor_shutdown_now(struct executor *pool);
/* Returns the queued tasks as shutdown_now does, but interrupts nothing. */
void executor_drain_queue(struct executor *pool);
bool executor_await_termination(struct executor *pool, int64_t timeout);

/* For code on a worker. */
const char *executor_thread_name(void);
bool executor_interrupted(void);
/* A non-blocking eventfd that an interrupt writes to, for use in poll. It is made on first need,
 * and closed when the worker ends. Others may write to it too. */
int executor_interrupt_fd(void);
