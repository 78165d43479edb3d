#include "daemon/jobs/pools.h"

#include "daemon/base/log.h"
#include "daemon/jobs/attempt.h"
#include "daemon/jobs/engine.h"
#include "daemon/jobs/placement.h"
#include "daemon/jobs/pool_entry.h"
#include "proto/limits.h"

#include <utlist.h>

static struct executor_settings executor_settings_of(const struct pool_settings *settings) {
    return (struct executor_settings){
        .core_size = settings->core_size,
        .max_size = settings->max_size,
        .queue_capacity = settings->queue_capacity,
        .keep_alive = settings->keep_alive,
        .allow_core_timeout = settings->allow_core_timeout,
        .threads_first = settings->growth == GROWTH_THREADS_FIRST,
        /* The other policies concern a connection, so submit.c applies them. */
        .policy = settings->rejection == REJECTION_DISCARD_OLDEST ? EXECUTOR_DISCARD_OLDEST
                                                                  : EXECUTOR_ABORT,
        .thread_name_prefix = settings->thread_name_prefix,
    };
}

static void announce(struct pool *pool) {
    pool->jobs->pools_have_news = true;
    uv_async_send(&pool->jobs->wakeup);
}

static void on_room(void *context) {
    struct pool *pool = context;
    pool->has_room = true;
    announce(pool);
}

static void on_thread_failed(void *context, int error) {
    struct pool *pool = context;
    pool->thread_error = abs(error);
    announce(pool);
}

static void on_terminated(void *context) {
    struct pool *pool = context;
    pool->terminated = true;
    announce(pool);
}

static void configure(struct pool *pool, const struct pool_settings *settings) {
    struct executor_settings wanted = executor_settings_of(settings);
    struct executor_hooks hooks = attempt_hooks;
    hooks.context = pool;
    hooks.room = on_room;
    hooks.thread_failed = on_thread_failed;
    hooks.terminated = on_terminated;
    int error = pool->executor ? executor_configure(pool->executor, &wanted)
                               : executor_new(&wanted, &hooks, &pool->executor);
    if (error) {
        log_error("pool %s: its executor refused checked settings: %s", pool->name,
                  strerror(-error));
        abort();
    }
    pool->settings = *settings;
    if (settings->prestart)
        executor_prestart_all_core_threads(pool->executor);
}

static struct pool *add_pool(struct jobs *jobs, const char *name) {
    struct pool *pool = xcalloc(1, sizeof *pool);
    pool->jobs = jobs;
    pool->name = xstrdup(name);
    LL_APPEND(jobs->pools, pool);
    return pool;
}

struct pool *jobs_find_pool(struct jobs *jobs, const char *name) {
    struct pool *pool = jobs->pools;
    while (pool && (pool->retired || pool == jobs->callers || strcmp(pool->name, name) != 0))
        pool = pool->next;
    return pool;
}

struct pool *pools_pool_named(struct jobs *jobs, const char *name) {
    struct pool *pool = jobs->pools;
    while (pool && (pool == jobs->callers || strcmp(pool->name, name) != 0))
        pool = pool->next;
    if (!pool) {
        pool = add_pool(jobs, name);
        pool->retired = true;
    }
    return pool;
}

static bool is_configured(const struct config *config, const struct pool *pool) {
    for (size_t i = 0; i < config->pool_count; i++)
        if (strcmp(config->pools[i].name, pool->name) == 0)
            return true;
    return false;
}

void pools_apply_config(struct jobs *jobs) {
    const struct config *config = jobs->config;
    if (!jobs->callers) {
        jobs->callers = add_pool(jobs, "caller");
        configure(jobs->callers, &(struct pool_settings){.max_size = LIMIT_CALLER_THREADS,
                                                         .keep_alive = 5 * SECOND,
                                                         .thread_name_prefix = "caller-"});
    }
    for (size_t i = 0; i < config->pool_count; i++) {
        const struct pool_config *wanted = &config->pools[i];
        configure(jobs_find_pool(jobs, wanted->name) ?: add_pool(jobs, wanted->name),
                  &wanted->settings);
    }
    for (struct pool *pool = jobs->pools; pool; pool = pool->next) {
        if (pool->retired || pool == jobs->callers || is_configured(config, pool))
            continue;
        /* Nobody could resume it later. */
        pool_set_paused(pool, false);
        executor_shutdown(pool->executor);
        pool->retired = true;
    }
}

bool pool_tune(struct pool *pool, const json_t *changes, struct buffer *error) {
    struct pool_settings settings = pool->settings;
    if (!pool_settings_tune(&settings, changes, error))
        return false;
    configure(pool, &settings);
    placement_fill_pool(pool);
    pool_call_next_in_line(pool);
    return true;
}

void pool_set_paused(struct pool *pool, bool paused) {
    pool->paused = paused;
    if (paused)
        executor_pause(pool->executor);
    else
        executor_resume(pool->executor);
    pool_call_next_in_line(pool);
}

int64_t jobs_most_workers(const struct jobs *jobs) {
    int64_t workers = 0;
    bool callers_run = false;
    for (const struct pool *pool = jobs->pools; pool; pool = pool->next) {
        if (pool->executor && pool != jobs->callers)
            workers += pool->settings.max_size;
        callers_run |= pool->settings.rejection == REJECTION_CALLER_RUNS;
    }
    return workers + (callers_run ? LIMIT_CALLER_THREADS : 0);
}

static void replenish(uv_timer_t *timer) {
    const struct jobs *jobs = timer->data;
    for (struct pool *pool = jobs->pools; pool; pool = pool->next) {
        if (pool->executor)
            executor_replenish(pool->executor);
        placement_fill_pool(pool);
        pool_call_next_in_line(pool);
    }
}

void pools_collect(struct jobs *jobs) {
    if (!jobs->pools_have_news || !atomic_exchange(&jobs->pools_have_news, false))
        return;
    bool callers_have_room = atomic_exchange(&jobs->callers->has_room, false);
    for (struct pool *pool = jobs->pools; pool; pool = pool->next) {
        int error = atomic_exchange(&pool->thread_error, 0);
        if (error) {
            jobs_warn_of_resources(jobs, "a worker thread", strerror(error));
            if (!uv_is_active((uv_handle_t *)&jobs->replenish_timer))
                timer_start(&jobs->replenish_timer, replenish, RESOURCE_RETRY);
        }
        if (pool != jobs->callers &&
            (atomic_exchange(&pool->has_room, false) || callers_have_room)) {
            placement_fill_pool(pool);
            pool_call_next_in_line(pool);
        }
        if (pool->retired && pool->executor && pool->terminated) {
            pool_release_wakeups(pool);
            executor_free(pool->executor);
            pool->executor = NULL;
        }
    }
}

void pools_free(struct jobs *jobs) {
    for (struct pool *pool = jobs->pools, *next; pool; pool = next) {
        next = pool->next;
        counters_free(&pool->counters);
        free(pool->waiting_for_room.entries);
        free(pool->name);
        free(pool);
    }
}
