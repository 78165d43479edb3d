/* How a task enters the pool, and how it is taken out again before it runs. */
#include "daemon/executor/internal.h"

#include "daemon/base/alloc.h"

static HOT bool offer(struct executor *pool, struct executor_task *task, int32_t priority,
                      executor_ticket *ticket) {
    if (has_free_worker(pool)) {
        task_queue_add(&pool->promised, task, 0);
        return true;
    }
    if (!queue_has_room(pool))
        return false;
    *ticket = task_queue_add(&pool->queue, task, priority);
    return true;
}

static HOT bool start_on_new_worker(struct executor *pool, struct executor_task *task, int bound) {
    return worker_count(pool) < bound && !pool->paused && !pool->thread_error &&
           add_worker(pool, task, bound);
}

/* The first three steps of execute. The ticket is stored before any worker can see the task. */
static HOT enum executor_admission admit(struct executor *pool, struct executor_task *task,
                                         int32_t priority, executor_ticket *ticket) {
    const struct executor_settings *settings = &pool->settings;
    *ticket = 0;
    if (run_state(pool) != EXECUTOR_RUNNING)
        return EXECUTOR_REFUSED;
    if (start_on_new_worker(pool, task, settings->core_size))
        return EXECUTOR_BY_CORE_WORKER;
    if (settings->threads_first && !has_free_worker(pool) &&
        start_on_new_worker(pool, task, settings->max_size))
        return EXECUTOR_BY_EXTRA_WORKER;
    if (offer(pool, task, priority, ticket)) {
        if (worker_count(pool) == 0 && !pool->thread_error)
            add_owed_workers(pool);
        return EXECUTOR_BY_QUEUE;
    }
    if (start_on_new_worker(pool, task, settings->max_size))
        return EXECUTOR_BY_EXTRA_WORKER;
    return EXECUTOR_REFUSED;
}

/* The fourth step. Releases the main lock. */
static enum executor_admission reject(struct executor *pool, struct executor_task *task,
                                      int32_t priority, executor_ticket *ticket) {
    enum executor_policy policy = pool->settings.policy;
    bool running = run_state(pool) == EXECUTOR_RUNNING;
    if (pool->hooks.rejected || policy == EXECUTOR_ABORT) {
        unlock_and_signal(pool);
        return pool->hooks.rejected ? pool->hooks.rejected(pool->hooks.context, task)
                                    : EXECUTOR_REFUSED;
    }
    if (running && policy == EXECUTOR_CALLER_RUNS) {
        pool->wakeups_held = false; /* the burst must not wait for this task */
        unlock_and_signal(pool);
        task->ops->run(task);
        release_task(task, EXECUTOR_COMPLETED);
        return EXECUTOR_BY_CALLER;
    }
    if (running && policy == EXECUTOR_DISCARD_OLDEST) {
        struct executor_task *oldest = task_queue_take_oldest_of_lowest(&pool->queue);
        *ticket = task_queue_add(&pool->queue, task, priority);
        unlock_and_signal(pool);
        release_task(oldest, EXECUTOR_DROPPED);
        return EXECUTOR_BY_QUEUE;
    }
    unlock_and_signal(pool);
    release_task(task, EXECUTOR_DROPPED);
    return EXECUTOR_DISCARDED;
}

enum executor_admission executor_execute_at(struct executor *pool, struct executor_task *task,
                                            int32_t priority, executor_ticket *ticket) {
    executor_ticket unwanted;
    ticket = ticket ? ticket : &unwanted;
    lock_acquire(&pool->main_lock);
    enum executor_admission admission = admit(pool, task, priority, ticket);
    if (admission == EXECUTOR_REFUSED)
        return reject(pool, task, priority, ticket);
    unlock_and_signal(pool);
    return admission;
}

enum executor_admission executor_execute(struct executor *pool, struct executor_task *task) {
    return executor_execute_at(pool, task, 0, NULL);
}

enum executor_admission executor_try_execute(struct executor *pool, struct executor_task *task,
                                             int32_t priority, executor_ticket *ticket) {
    executor_ticket unwanted;
    lock_acquire(&pool->main_lock);
    enum executor_admission admission = admit(pool, task, priority, ticket ? ticket : &unwanted);
    if (admission == EXECUTOR_REFUSED && run_state(pool) == EXECUTOR_RUNNING)
        pool->room_wanted = true;
    unlock_and_signal(pool);
    return admission;
}

static void set_wakeups_held(struct executor *pool, bool held) {
    lock_acquire(&pool->main_lock);
    pool->wakeups_held = held;
    unlock_and_signal(pool);
}

void executor_hold_wakeups(struct executor *pool) {
    set_wakeups_held(pool, true);
}

void executor_release_wakeups(struct executor *pool) {
    set_wakeups_held(pool, false);
}

bool executor_remove_ticket(struct executor *pool, struct executor_task *task, int32_t priority,
                            executor_ticket ticket) {
    lock_acquire(&pool->main_lock);
    bool removed = task_queue_remove_ticket(&pool->queue, task, priority, ticket);
    unlock_and_signal(pool);
    return removed;
}

static bool is_same_task(struct executor_task *task, const void *wanted) {
    return task == wanted;
}

bool executor_remove(struct executor *pool, struct executor_task *task) {
    struct executor_task *found;
    lock_acquire(&pool->main_lock);
    bool removed =
        task_queue_select(&pool->queue, is_same_task, task, TASK_QUEUE_REMOVE, &found, 1) > 0;
    unlock_and_signal(pool);
    return removed;
}

static struct executor_task **select_tasks(struct executor *pool, task_match *match,
                                           enum task_queue_action action, size_t *count) {
    size_t size = pool->queue.size;
    struct executor_task **tasks = xcalloc(size + 1, sizeof(struct executor_task *));
    *count = task_queue_select(&pool->queue, match, NULL, action, tasks, size);
    return tasks;
}

struct executor_task **executor_get_queue(struct executor *pool, size_t *count) {
    lock_acquire(&pool->main_lock);
    struct executor_task **tasks = select_tasks(pool, NULL, TASK_QUEUE_KEEP, count);
    lock_release(&pool->main_lock);
    return tasks;
}

void unlock_and_return_tasks(struct executor *pool, task_match *match) {
    size_t count;
    struct executor_task **tasks = select_tasks(pool, match, TASK_QUEUE_REMOVE, &count);
    pool->drains++; /* termination waits until every task is back */
    unlock_and_signal(pool);
    for (size_t i = 0; i < count; i++)
        release_task(tasks[i], EXECUTOR_RETURNED);
    free(tasks);
    lock_acquire(&pool->main_lock);
    pool->drains--;
    unlock_and_signal(pool);
}

void executor_drain_queue(struct executor *pool) {
    lock_acquire(&pool->main_lock);
    unlock_and_return_tasks(pool, NULL);
}
