#include "daemon/executor/future.h"

#include "daemon/base/alloc.h"
#include "daemon/base/clock.h"
#include "daemon/executor/internal.h"

#include <errno.h>

/* One thread's wait for one future or several. */
struct watch {
    struct parker *parker;
    atomic_size_t pending;
    _Atomic(struct executor_future *) first_success;
};

struct waiter {
    struct watch *watch;
    LIST_ENTRY(waiter) link;
};

struct executor_future {
    struct executor_task task;
    struct executor_call call;
    atomic_int references; /* the owner's and the pool's */
    struct lock lock;      /* guards the rest */
    _Atomic(enum executor_future_state) state;
    void *result;
    struct executor_thread *runner;
    bool runner_interrupted;
    LIST_HEAD(, waiter) waiters;
};

static struct executor_future *future_of(struct executor_task *task) {
    return CONTAINER_OF(task, struct executor_future, task);
}

enum executor_future_state executor_future_state(struct executor_future *future) {
    return future->state;
}

void executor_future_free(struct executor_future *future) {
    if (!future || --future->references > 0)
        return;
    if (future->call.dispose)
        future->call.dispose(future->call.argument);
    free(future);
}

static void report_end(struct executor_future *future, struct watch *watch) {
    struct executor_future *none = NULL;
    if (future->state == EXECUTOR_FUTURE_SUCCEEDED)
        atomic_compare_exchange_strong(&watch->first_success, &none, future);
    watch->pending--;
    parker_unpark(watch->parker);
}

/* The first end stands. Needs the lock. */
static bool end(struct executor_future *future, enum executor_future_state state, void *result) {
    if (future->state != EXECUTOR_FUTURE_PENDING)
        return false;
    future->result = result;
    future->state = state;
    struct waiter *waiter;
    LIST_FOREACH (waiter, &future->waiters, link)
        report_end(future, waiter->watch);
    return true;
}

bool executor_future_cancel(struct executor_future *future, bool interrupt) {
    lock_acquire(&future->lock);
    bool cancelled = end(future, EXECUTOR_FUTURE_CANCELLED, NULL);
    if (cancelled && interrupt && future->runner) {
        executor_thread_interrupt(future->runner);
        future->runner_interrupted = true;
    }
    lock_release(&future->lock);
    return cancelled;
}

static enum executor_outcome run_future(struct executor_task *task) {
    struct executor_future *future = future_of(task);
    lock_acquire(&future->lock);
    if (future->state == EXECUTOR_FUTURE_PENDING) {
        future->runner = executor_thread_current();
        lock_release(&future->lock);
        void *result = NULL;
        bool succeeded = future->call.function(future->call.argument, &result);
        lock_acquire(&future->lock);
        /* Under the lock, so a cancel's interrupt cannot arrive later and reach the next task. */
        future->runner = NULL;
        if (future->runner_interrupted)
            executor_thread_withdraw_interrupt();
        end(future, succeeded ? EXECUTOR_FUTURE_SUCCEEDED : EXECUTOR_FUTURE_FAILED, result);
    }
    lock_release(&future->lock);
    return EXECUTOR_OK;
}

/* Whatever has not run by now never will. */
static void release_future(struct executor_task *task, enum executor_release why) {
    (void)why;
    executor_future_cancel(future_of(task), false);
    executor_future_free(future_of(task));
}

static const struct executor_task_ops future_ops = {run_future, release_future};

static struct executor_future *new_future(struct executor_call call) {
    struct executor_future *future = xmalloc(sizeof *future);
    *future = (struct executor_future){.task = {&future_ops}, .call = call, .references = 1};
    return future;
}

static bool execute_future(struct executor *pool, struct executor_future *future) {
    future->references++;
    if (executor_execute(pool, &future->task) != EXECUTOR_REFUSED)
        return true;
    lock_acquire(&future->lock);
    end(future, EXECUTOR_FUTURE_REJECTED, NULL);
    lock_release(&future->lock);
    future->references--;
    return false;
}

struct executor_future *executor_submit(struct executor *pool, struct executor_call call) {
    struct executor_future *future = new_future(call);
    execute_future(pool, future);
    return future;
}

static bool is_cancelled_future(struct executor_task *task, const void *context) {
    (void)context;
    return task->ops == &future_ops && future_of(task)->state == EXECUTOR_FUTURE_CANCELLED;
}

void executor_purge(struct executor *pool) {
    lock_acquire(&pool->main_lock);
    unlock_and_return_tasks(pool, is_cancelled_future);
}

static void add_waiter(struct executor_future *future, struct waiter *waiter, struct watch *watch) {
    waiter->watch = watch;
    watch->pending++;
    lock_acquire(&future->lock);
    LIST_INSERT_HEAD(&future->waiters, waiter, link);
    if (future->state != EXECUTOR_FUTURE_PENDING)
        report_end(future, watch);
    lock_release(&future->lock);
}

static void remove_waiter(struct executor_future *future, struct waiter *waiter) {
    lock_acquire(&future->lock);
    LIST_REMOVE(waiter, link);
    lock_release(&future->lock);
}

int executor_future_get(struct executor_future *future, int64_t timeout, void **result) {
    int64_t deadline = clock_after(clock_monotonic(), timeout);
    struct watch watch = {.parker = &executor_thread_current()->parker};
    struct waiter waiter;
    int error = 0;
    add_waiter(future, &waiter, &watch);
    while (!error && watch.pending > 0)
        error = executor_thread_wait(deadline);
    remove_waiter(future, &waiter);
    if (error)
        return error;
    if (result)
        *result = future->result;
    return future->state;
}

/* Runs the calls until all have ended or, given `winner`, one has succeeded. Cancels the rest. */
static int invoke(struct executor *pool, const struct executor_call *calls, size_t count,
                  int64_t timeout, struct executor_future **futures,
                  struct executor_future **winner) {
    int64_t deadline = clock_after(clock_monotonic(), timeout);
    struct watch watch = {.parker = &executor_thread_current()->parker};
    AUTO_FREE struct waiter *waiters = xcalloc(count + 1, sizeof *waiters);
    for (size_t i = 0; i < count; i++) {
        futures[i] = new_future(calls[i]);
        add_waiter(futures[i], &waiters[i], &watch);
    }

    int error = 0;
    size_t submitted = 0;
    while (!error && watch.pending > 0 && !(winner && watch.first_success)) {
        /* With caller-runs, submitting can use up the time. */
        if (submitted == count || clock_monotonic() >= deadline)
            error = executor_thread_wait(deadline);
        else if (!execute_future(pool, futures[submitted++]))
            error = -EBUSY;
    }

    /* From the back, or a worker freed by one cancel would start the next call. */
    for (size_t i = count; i-- > 0;) {
        remove_waiter(futures[i], &waiters[i]);
        executor_future_cancel(futures[i], true);
    }
    if (winner && !error)
        *winner = watch.first_success;
    return error;
}

int executor_invoke_all(struct executor *pool, const struct executor_call *calls, size_t count,
                        int64_t timeout, struct executor_future **futures) {
    return invoke(pool, calls, count, timeout, futures, NULL);
}

int executor_invoke_any(struct executor *pool, const struct executor_call *calls, size_t count,
                        int64_t timeout, struct executor_future **winner) {
    AUTO_FREE struct executor_future **futures =
        xcalloc(count + 1, sizeof(struct executor_future *));
    struct executor_future *first = NULL;
    int error = invoke(pool, calls, count, timeout, futures, &first);
    for (size_t i = 0; i < count; i++)
        if (futures[i] != first)
            executor_future_free(futures[i]);
    if (!first)
        return error ? error : -ENOENT;
    *winner = first;
    return 0;
}
