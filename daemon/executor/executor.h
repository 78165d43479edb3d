/* A thread pool with the behaviour of java.util.concurrent.ThreadPoolExecutor. Any thread may call
 * any function. Times are microseconds. Failures are negative errno values. */
#pragma once

#include <pthread.h>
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
    EXECUTOR_COMPLETED, /* its worker has counted it, and is idle, gone or on its next task */
    EXECUTOR_DROPPED,   /* by a discard policy; on the thread that called execute */
    EXECUTOR_RETURNED,  /* by shutdown_now or drain_queue; in queue order, on the calling thread */
};

struct executor_task_ops {
    enum executor_outcome (*run)(struct executor_task *task);
    /* The pool's last touch of the task, with no lock held. Not called for a task that was refused
     * or removed. May be NULL. */
    void (*release)(struct executor_task *task, enum executor_release why);
};

/* Embed this in whatever the task needs. The pool only reads it, so it may be queued many times. */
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
#define EXECUTOR_DEFAULT_STACK_SIZE ((size_t)1 << 20)

struct executor_settings {
    int core_size, max_size;
    int64_t queue_capacity; /* 0 is direct hand-off; or EXECUTOR_UNBOUNDED */
    int64_t keep_alive;
    bool allow_core_timeout;
    bool threads_first;
    enum executor_policy policy;
    const char *thread_name_prefix; /* copied; NULL keeps the present one, at first "pool-" */
    size_t stack_size;              /* 0 is the default */
};

/* All are optional. All but new_thread are called with no lock of the pool held. */
struct executor_hooks {
    void *context;
    /* Anything but OK skips the task and after_execute; the task still counts as completed. */
    enum executor_outcome (*before_execute)(void *context, struct executor_task *task);
    /* FATAL, from the task or from this hook, ends the worker. */
    enum executor_outcome (*after_execute)(void *context, struct executor_task *task,
                                           enum executor_outcome outcome);
    /* On the dying worker, after after_execute and before the task's release. */
    void (*uncaught)(void *context, struct executor_task *task);
    /* On a worker that is about to sleep for lack of work, after its last task's release. */
    void (*worker_idle)(void *context);
    /* The last thing a worker does, after its last task's release and before `terminated`. It no
     * longer counts in pool_size. */
    void (*worker_exit)(void *context);
    /* After try_execute was refused: once, when it is worth trying again or shutdown begins. */
    void (*room)(void *context);
    /* The pool does not try again by itself: call executor_replenish after a while. */
    void (*thread_failed)(void *context, int error);
    /* Once, in TIDYING, after every other hook of a worker. */
    void (*terminated)(void *context);
    /* Replaces the policy. Execute returns this hook's answer, and unless that is REFUSED, the hook
     * sees to the task's release. */
    enum executor_admission (*rejected)(void *context, struct executor_task *task);
    /* Replaces pthread_create: starts a joinable thread, or returns a negative errno value. It must
     * not call the pool. */
    int (*new_thread)(void *context, const pthread_attr_t *attributes, void *(*body)(void *),
                      void *argument);
};

/* A task that an idle worker is about to take counts as active, not as queued. */
struct executor_stats {
    enum executor_state state;
    bool paused;
    int pool_size, active_count, largest_pool_size;
    int64_t queue_size, task_count, completed_task_count;
};

/* Why these settings are impossible, or NULL. */
const char *executor_check_settings(const struct executor_settings *settings);
/* `hooks` may be NULL. */
int executor_new(const struct executor_settings *settings, const struct executor_hooks *hooks,
                 struct executor **pool);
/* Shuts down, waits for termination and joins the workers. Queued tasks that nothing would run, as
 * in a paused pool, are returned. Not for the pool's own tasks and hooks. */
void executor_free(struct executor *pool);

enum executor_admission executor_execute(struct executor *pool, struct executor_task *task);
/* Higher priorities leave the queue first. `ticket` may be NULL. */
enum executor_admission executor_execute_at(struct executor *pool, struct executor_task *task,
                                            int32_t priority, executor_ticket *ticket);
/* The same without the rejection policy. */
enum executor_admission executor_try_execute(struct executor *pool, struct executor_task *task,
                                             int32_t priority, executor_ticket *ticket);
/* False if a worker has taken the task already. */
bool executor_remove_ticket(struct executor *pool, struct executor_task *task, int32_t priority,
                            executor_ticket ticket);
/* Searches the queue for the task's first stay. */
bool executor_remove(struct executor *pool, struct executor_task *task);
/* The queued tasks in order, in an array that the caller frees. */
struct executor_task **executor_get_queue(struct executor *pool, size_t *count);

/* Between these two, tasks are admitted as ever but sleeping workers are not woken for them, so a
 * burst costs one wake-up. They do not nest. */
void executor_hold_wakeups(struct executor *pool);
void executor_release_wakeups(struct executor *pool);

/* All settings at once; an impossible set changes nothing. */
int executor_configure(struct executor *pool, const struct executor_settings *settings);
int executor_set_core_size(struct executor *pool, int core_size);
int executor_set_max_size(struct executor *pool, int max_size);
int executor_set_sizes(struct executor *pool, int core_size, int max_size);
int executor_set_queue_capacity(struct executor *pool, int64_t queue_capacity);
int executor_set_keep_alive(struct executor *pool, int64_t keep_alive);
int executor_allow_core_timeout(struct executor *pool, bool allow);
int executor_set_policy(struct executor *pool, enum executor_policy policy);
/* The prefix comes back as NULL. */
void executor_get_settings(struct executor *pool, struct executor_settings *settings);
void executor_get_stats(struct executor *pool, struct executor_stats *stats);
int executor_get_core_size(struct executor *pool);
int executor_get_max_size(struct executor *pool);
int64_t executor_get_keep_alive(struct executor *pool);
bool executor_allows_core_timeout(struct executor *pool);
enum executor_policy executor_get_policy(struct executor *pool);
int executor_get_pool_size(struct executor *pool);
int executor_get_active_count(struct executor *pool);
int executor_get_largest_pool_size(struct executor *pool);
int64_t executor_get_task_count(struct executor *pool);
int64_t executor_get_completed_task_count(struct executor *pool);

bool executor_prestart_core_thread(struct executor *pool);
/* Returns how many it started. */
int executor_prestart_all_core_threads(struct executor *pool);
/* Starts the workers that queued tasks are owed, as after thread_failed. */
void executor_replenish(struct executor *pool);
/* A paused pool starts no task, and queues what it has room for. */
void executor_pause(struct executor *pool);
void executor_resume(struct executor *pool);

void executor_shutdown(struct executor *pool);
void executor_shutdown_now(struct executor *pool);
/* Returns the queued tasks as shutdown_now does, but interrupts nothing. */
void executor_drain_queue(struct executor *pool);
bool executor_await_termination(struct executor *pool, int64_t timeout);
bool executor_is_shutdown(struct executor *pool);
bool executor_is_terminating(struct executor *pool);
bool executor_is_terminated(struct executor *pool);

/* For a task that can do the work of its successors along with its own; only it may call these.
 * Borrowing takes tasks off the head of the queue for as long as `wanted` says so, and returns
 * how many. `wanted` runs under the pool's lock. They still count as queued, but are past removing:
 * this worker runs them next, each in the usual way, whatever happens to the pool meanwhile. */
enum {
    EXECUTOR_MOST_BORROWED = 31
};
typedef bool executor_task_filter(struct executor_task *task, void *context);
size_t executor_borrow(executor_task_filter *wanted, void *context);
/* Puts all but the first `keep` of them back in their places, with their tickets. */
void executor_give_back(size_t keep);

/* The calling worker's name, or "caller" on any other thread. */
const char *executor_thread_name(void);
/* True from shutdown_now on, and for the rest of a call whose future was cancelled. */
bool executor_interrupted(void);
/* 0, or -EINTR as soon as the thread is interrupted. */
int executor_sleep(int64_t duration);
/* A non-blocking eventfd that an interrupt writes to, for use in poll. It is made on first need,
 * and closed when the worker ends. Others may write to it too. Off a worker: -ESRCH. */
int executor_interrupt_fd(void);
