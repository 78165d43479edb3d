/* The setters and getters. */
#include "daemon/executor/internal.h"

#include "daemon/base/alloc.h"

#include <errno.h>
#include <limits.h>

const char *executor_check_settings(const struct executor_settings *settings) {
    if (settings->core_size < 0 || settings->queue_capacity < 0 || settings->keep_alive < 0)
        return "core_size, queue_capacity and keep_alive cannot be negative";
    if (settings->max_size < 1)
        return "max_size must be at least 1";
    if (settings->core_size > settings->max_size)
        return "core_size cannot exceed max_size";
    if (settings->allow_core_timeout && settings->keep_alive == 0)
        return "allow_core_timeout needs a keep_alive above zero";
    if (settings->policy > EXECUTOR_DISCARD_OLDEST)
        return "there is no such rejection policy";
    if (settings->policy == EXECUTOR_DISCARD_OLDEST && settings->queue_capacity == 0)
        return "discard_oldest needs a queue, and queue_capacity is 0";
    if (settings->stack_size > 0 && settings->stack_size < (size_t)PTHREAD_STACK_MIN)
        return "stack_size is below PTHREAD_STACK_MIN";
    return NULL;
}

/* Takes the main lock, so that changing one setting undoes no other thread's change. */
static struct executor_settings begin_change(struct executor *pool) {
    lock_acquire(&pool->main_lock);
    struct executor_settings settings = pool->settings;
    settings.thread_name_prefix = NULL;
    return settings;
}

static int end_change(struct executor *pool, struct executor_settings settings) {
    if (executor_check_settings(&settings)) {
        lock_release(&pool->main_lock);
        return -EINVAL;
    }
    AUTO_FREE char *old_prefix = (char *)pool->settings.thread_name_prefix;
    settings.thread_name_prefix =
        xstrdup(settings.thread_name_prefix ? settings.thread_name_prefix : old_prefix);
    pool->settings = settings;
    interrupt_idle_workers(pool);
    add_owed_workers(pool);
    unlock_and_signal(pool);
    return 0;
}

int executor_configure(struct executor *pool, const struct executor_settings *settings) {
    begin_change(pool);
    return end_change(pool, *settings);
}

int executor_set_core_size(struct executor *pool, int core_size) {
    struct executor_settings settings = begin_change(pool);
    settings.core_size = core_size;
    return end_change(pool, settings);
}

int executor_set_max_size(struct executor *pool, int max_size) {
    struct executor_settings settings = begin_change(pool);
    settings.max_size = max_size;
    return end_change(pool, settings);
}

int executor_set_sizes(struct executor *pool, int core_size, int max_size) {
    struct executor_settings settings = begin_change(pool);
    settings.core_size = core_size;
    settings.max_size = max_size;
    return end_change(pool, settings);
}

int executor_set_queue_capacity(struct executor *pool, int64_t queue_capacity) {
    struct executor_settings settings = begin_change(pool);
    settings.queue_capacity = queue_capacity;
    return end_change(pool, settings);
}

int executor_set_keep_alive(struct executor *pool, int64_t keep_alive) {
    struct executor_settings settings = begin_change(pool);
    settings.keep_alive = keep_alive;
    return end_change(pool, settings);
}

int executor_allow_core_timeout(struct executor *pool, bool allow) {
    struct executor_settings settings = begin_change(pool);
    settings.allow_core_timeout = allow;
    return end_change(pool, settings);
}

int executor_set_policy(struct executor *pool, enum executor_policy policy) {
    struct executor_settings settings = begin_change(pool);
    settings.policy = policy;
    return end_change(pool, settings);
}

void executor_get_settings(struct executor *pool, struct executor_settings *settings) {
    *settings = begin_change(pool);
    lock_release(&pool->main_lock);
}

void executor_get_stats(struct executor *pool, struct executor_stats *stats) {
    lock_acquire(&pool->main_lock);
    int64_t queue_size = pool->queue.size + pool->borrowed_count;
    int active_count = pool->promised.size;
    struct worker *worker;
    LIST_FOREACH (worker, &pool->workers, link)
        active_count += lock_is_held(&worker->lock);
    *stats = (struct executor_stats){
        .state = run_state(pool),
        .paused = pool->paused,
        .pool_size = worker_count(pool),
        .active_count = active_count,
        .largest_pool_size = pool->largest_pool_size,
        .queue_size = queue_size,
        .task_count = pool->completed_task_count + active_count + queue_size,
        .completed_task_count = pool->completed_task_count,
    };
    lock_release(&pool->main_lock);
}

#define GETTER(type, name, from, field)                                                            \
    type executor_##name(struct executor *pool) {                                                  \
        struct executor_##from from;                                                               \
        executor_get_##from(pool, &(from));                                                        \
        return (from).field;                                                                       \
    }

GETTER(int, get_core_size, settings, core_size)
GETTER(int, get_max_size, settings, max_size)
GETTER(int64_t, get_keep_alive, settings, keep_alive)
GETTER(bool, allows_core_timeout, settings, allow_core_timeout)
GETTER(enum executor_policy, get_policy, settings, policy)
GETTER(int, get_pool_size, stats, pool_size)
GETTER(int, get_active_count, stats, active_count)
GETTER(int, get_largest_pool_size, stats, largest_pool_size)
GETTER(int64_t, get_task_count, stats, task_count)
GETTER(int64_t, get_completed_task_count, stats, completed_task_count)
