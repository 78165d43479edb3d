/* A worker's life, from add_worker to process_worker_exit, and how workers are woken. */
#include "daemon/executor/internal.h"

#include "daemon/base/alloc.h"
#include "daemon/base/clock.h"

#include <limits.h>

static void *run_worker(void *argument);

static void free_worker(struct worker *worker) {
    executor_thread_destroy(&worker->thread);
    free(worker);
}

bool add_worker(struct executor *pool, struct executor_task *first_task, int bound) {
    /* After shutdown, a worker is started only to drain the queue. */
    if (run_state(pool) >= EXECUTOR_SHUTDOWN && pool->queue.size == 0)
        return false;
    if (worker_count(pool) >= bound)
        return false;

    struct worker *worker = xmalloc(sizeof *worker);
    *worker = (struct worker){.pool = pool, .first_task = first_task};
    executor_thread_init(&worker->thread, pool->settings.thread_name_prefix,
                         pool->threads_made + 1);
    if (run_state(pool) >= EXECUTOR_STOP)
        executor_thread_interrupt(&worker->thread); /* as all the others have been */
    if (first_task)
        lock_acquire(&worker->lock);
    int result = executor_thread_start(&pool->hooks, pool->settings.stack_size, run_worker, worker);
    pool->factory_failing = result < 0;
    if (result < 0) {
        pool->thread_error = result;
        free_worker(worker);
        return false;
    }

    LIST_INSERT_HEAD(&pool->workers, worker, link);
    pool->ctl++;
    pool->threads_made++;
    pool->idle_count += !first_task;
    pool->largest_pool_size = MAX(pool->largest_pool_size, worker_count(pool));
    return true;
}

static void promise_queued_tasks(struct executor *pool) {
    while (pool->queue.size > 0 && has_free_worker(pool))
        task_queue_add(&pool->promised, task_queue_take(&pool->queue), 0);
}

void add_owed_workers(struct executor *pool) {
    const struct executor_settings *settings = &pool->settings;
    int bound = settings->threads_first ? settings->max_size : MAX(settings->core_size, 1);
    pool->factory_failing = false;
    do
        promise_queued_tasks(pool);
    while (pool->queue.size > 0 && !pool->paused && add_worker(pool, NULL, bound));
}

static void remove_sleeper(struct worker *worker) {
    LIST_REMOVE(worker, sleeper_link);
    worker->asleep = false;
}

/* Returns the parker that the caller must unpark. */
static struct parker *rouse(struct worker *worker) {
    remove_sleeper(worker);
    worker->pool->waking_count++;
    return &worker->thread.parker;
}

void interrupt_idle_workers(struct executor *pool) {
    struct worker *worker;
    LIST_FOREACH (worker, &pool->workers, link) {
        if (!lock_try(&worker->lock))
            continue;
        if (worker->asleep)
            parker_unpark(rouse(worker));
        lock_release(&worker->lock);
    }
    pool->untimed_sleepers = false;
}

/* One worker is woken at a time, and wakes the next if it leaves tasks behind. Taking the most
 * recent sleeper lets the others reach their keep-alive. */
static bool should_wake_worker(const struct executor *pool, bool despite_hold) {
    return pool->waking_count == 0 && pool->promised.size > 0 && !LIST_EMPTY(&pool->sleepers) &&
           (despite_hold || !pool->wakeups_held);
}

static bool worth_trying_again(const struct executor *pool) {
    bool can_grow =
        worker_count(pool) < pool->settings.max_size && !pool->paused && !pool->factory_failing;
    return run_state(pool) != EXECUTOR_RUNNING || queue_has_room(pool) || has_free_worker(pool) ||
           can_grow;
}

/* True for the one caller that is to finish the termination. */
static bool try_terminate(struct executor *pool) {
    enum executor_state state = run_state(pool);
    if (state == EXECUTOR_RUNNING || state >= EXECUTOR_TIDYING || pool->queue.size > 0 ||
        pool->drains > 0 || !LIST_EMPTY(&pool->workers))
        return false;
    advance_run_state(pool, EXECUTOR_TIDYING);
    return true;
}

static void finish_termination(struct executor *pool) {
    if (pool->hooks.terminated)
        pool->hooks.terminated(pool->hooks.context);
    lock_acquire(&pool->main_lock);
    advance_run_state(pool, EXECUTOR_TERMINATED);
    futex_wake(&pool->ctl, INT_MAX);
    lock_release(&pool->main_lock);
}

static __attribute__((noinline)) void unlock_with_news(struct executor *pool, bool wake) {
    struct parker *parker = wake ? rouse(LIST_FIRST(&pool->sleepers)) : NULL;
    bool parked = parker && parker_grant(parker);
    bool room = pool->room_wanted && worth_trying_again(pool);
    pool->room_wanted &= !room;
    int thread_error = pool->thread_error;
    pool->thread_error = 0;
    bool terminating = try_terminate(pool);
    lock_release(&pool->main_lock);

    if (parked)
        futex_wake(&parker->word, 1);
    if (thread_error && pool->hooks.thread_failed)
        pool->hooks.thread_failed(pool->hooks.context, thread_error);
    if (room && pool->hooks.room)
        pool->hooks.room(pool->hooks.context);
    if (terminating)
        finish_termination(pool);
}

static HOT void unlock_pool(struct executor *pool, bool despite_hold) {
    bool wake = false;
    if (pool->idle_count > 0) {
        promise_queued_tasks(pool);
        wake = should_wake_worker(pool, despite_hold);
    }
    if (wake || pool->room_wanted || pool->thread_error || run_state(pool) != EXECUTOR_RUNNING)
        unlock_with_news(pool, wake);
    else
        lock_release(&pool->main_lock);
}

void unlock_and_signal(struct executor *pool) {
    unlock_pool(pool, false);
}

/* A worker lets go of its last task only once the pool shows what it does next. Whoever learns of
 * the task's end therefore finds the counts settled and the worker's place free. */
static HOT void unlock_and_release_task(struct worker *worker) {
    unlock_pool(worker->pool, true);
    struct executor_task *task = worker->finished_task;
    worker->finished_task = NULL;
    if (task)
        release_task(task, EXECUTOR_COMPLETED);
}

static void unlock_worker(struct worker *worker) {
    if (lock_is_held(&worker->lock))
        lock_release(&worker->lock);
}

static void become_idle(struct worker *worker) {
    struct executor *pool = worker->pool;
    unlock_worker(worker);
    unlock_and_release_task(worker);
    if (pool->hooks.worker_idle)
        pool->hooks.worker_idle(pool->hooks.context);
    lock_acquire(&pool->main_lock);
}

static void sleep_until(struct worker *worker, int64_t deadline) {
    struct executor *pool = worker->pool;
    worker->asleep = true;
    LIST_INSERT_HEAD(&pool->sleepers, worker, sleeper_link);
    lock_release(&pool->main_lock);
    parker_park(&worker->thread.parker, deadline);
    lock_acquire(&pool->main_lock);
    if (worker->asleep)
        remove_sleeper(worker);
    else
        pool->waking_count--;
}

/* Sleeps once, or returns false if the keep-alive has run out. It runs from *timed_since, which is
 * FOREVER while the pool has no worker to spare. */
static bool await_work(struct worker *worker, int64_t *timed_since) {
    struct executor *pool = worker->pool;
    if (!pool->settings.allow_core_timeout && worker_count(pool) <= pool->settings.core_size) {
        *timed_since = FOREVER;
        pool->untimed_sleepers = true;
        sleep_until(worker, FOREVER);
        return true;
    }
    /* The pool has grown while others slept. They are the ones to leave if this one stays busy. */
    if (pool->untimed_sleepers)
        interrupt_idle_workers(pool);
    int64_t now = clock_monotonic();
    *timed_since = MIN(*timed_since, now);
    int64_t deadline = clock_after(*timed_since, pool->settings.keep_alive);
    if (now >= deadline)
        return false;
    sleep_until(worker, deadline);
    return true;
}

/* The worker's next task, or NULL if it is to leave. It leaves only while the others can take every
 * promised task. Called with the main lock held and the worker in idle_count. */
static struct executor_task *get_task(struct worker *worker) {
    struct executor *pool = worker->pool;
    int64_t timed_since = FOREVER;
    if (worker->borrowed_started < worker->borrowed.count) {
        pool->borrowed_count--;
        return worker->borrowed.tasks[worker->borrowed_started++];
    }
    for (bool idle = false;; idle = true) {
        if (worker_count(pool) > pool->settings.max_size && pool->idle_count > pool->promised.size)
            return NULL;
        if (pool->promised.size > 0)
            return task_queue_take(&pool->promised);
        if (pool->queue.size > 0 && !pool->paused)
            return task_queue_take(&pool->queue);
        if (run_state(pool) >= EXECUTOR_SHUTDOWN)
            return NULL;
        if (!idle)
            become_idle(worker);
        else if (!await_work(worker, &timed_since))
            return NULL;
    }
}

/* Returns false if the task or a hook has ended the worker. */
static bool run_task(const struct executor_hooks *hooks, struct executor_task *task) {
    enum executor_outcome outcome =
        hooks->before_execute ? hooks->before_execute(hooks->context, task) : EXECUTOR_OK;
    if (outcome == EXECUTOR_OK) {
        outcome = task->ops->run(task);
        if (hooks->after_execute &&
            hooks->after_execute(hooks->context, task, outcome) == EXECUTOR_FATAL)
            outcome = EXECUTOR_FATAL;
    }
    if (outcome == EXECUTOR_FATAL && hooks->uncaught)
        hooks->uncaught(hooks->context, task);
    return outcome != EXECUTOR_FATAL;
}

/* Called with the main lock held and the worker in idle_count. */
static void process_worker_exit(struct worker *worker, bool completed_abruptly) {
    struct executor *pool = worker->pool;
    unlock_worker(worker);
    put_back_borrowed(worker, 0);
    pool->idle_count--;
    pool->ctl--;
    pool->factory_failing = false;
    if (completed_abruptly)
        add_worker(pool, NULL, pool->settings.max_size);
    unlock_and_release_task(worker);
    if (pool->hooks.worker_exit)
        pool->hooks.worker_exit(pool->hooks.context);

    lock_acquire(&pool->main_lock);
    LIST_REMOVE(worker, link);
    bool has_previous = pool->has_exited_thread;
    pthread_t previous = pool->exited_thread;
    pool->has_exited_thread = true;
    pool->exited_thread = pthread_self();
    unlock_and_signal(pool);
    free_worker(worker);
    if (has_previous)
        pthread_join(previous, NULL);
}

static void *run_worker(void *argument) {
    struct worker *worker = argument;
    struct executor *pool = worker->pool;
    executor_thread_adopt(&worker->thread);

    struct executor_task *task = worker->first_task;
    bool completed_abruptly;
    for (;;) {
        completed_abruptly = task && !run_task(&pool->hooks, task);
        worker->finished_task = task;
        lock_acquire(&pool->main_lock);
        if (task) {
            pool->completed_task_count++;
            pool->idle_count++;
        }
        task = completed_abruptly ? NULL : get_task(worker);
        if (!task)
            break;
        pool->idle_count--;
        if (!lock_is_held(&worker->lock))
            lock_acquire(&worker->lock);
        unlock_and_release_task(worker);
    }
    process_worker_exit(worker, completed_abruptly);
    return NULL;
}
