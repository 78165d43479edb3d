#include "daemon/jobs/pools.h"

#include "daemon/base/log.h"
#include "daemon/jobs/attempt.h"
#include "daemon/jobs/engine.h"
#include "daemon/jobs/placement.h"
#include "daemon/jobs/state.h"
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

struct task *pools_find_task(struct jobs *jobs, const char *name) {
    struct task *task;
    HASH_FIND_STR(jobs->tasks, name, task);
    return task;
}

const struct task_config *jobs_task_config(struct jobs *jobs, const char *name) {
    struct task *task = pools_find_task(jobs, name);
    return task && !task->retired ? task->config : NULL;
}

struct task *pools_task_named(struct jobs *jobs, const char *name) {
    struct task *task = pools_find_task(jobs, name);
    if (!task) {
        task = xmalloc(sizeof *task);
        *task = (struct task){.jobs = jobs, .name = xstrdup(name), .retired = true};
        HASH_ADD_KEYPTR(hh, jobs->tasks, task->name, strlen(name), task);
    }
    return task;
}

static bool is_configured(const struct config *config, const struct pool *pool) {
    for (size_t i = 0; i < config->pool_count; i++)
        if (strcmp(config->pools[i].name, pool->name) == 0)
            return true;
    return false;
}

static void define_task(struct jobs *jobs, const struct task_config *config) {
    struct task *task = pools_task_named(jobs, config->name);
    const struct task_config *old = task->config;
    config_ref(config->config);
    pthread_mutex_lock(&jobs->config_lock);
    task->config = config;
    pthread_mutex_unlock(&jobs->config_lock);
    if (old)
        config_unref(old->config);
    task->retired = false;
    task->pool = jobs_find_pool(jobs, config->pool->name);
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
    for (struct task *task = jobs->tasks; task; task = task->hh.next)
        task->retired = true;
    for (size_t i = 0; i < config->task_count; i++)
        define_task(jobs, &config->tasks[i]);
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

static void release_wakeups(struct pool *pool) {
    if (pool->wakeups_held)
        executor_release_wakeups(pool->executor);
    pool->wakeups_held = false;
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
            release_wakeups(pool);
            executor_free(pool->executor);
            pool->executor = NULL;
        }
    }
}

enum executor_admission pool_offer(struct pool *pool, struct job *job, bool apply_policy) {
    if (!pool->wakeups_held)
        executor_hold_wakeups(pool->executor);
    pool->wakeups_held = true;
    job->as_task.ops = &attempt_ops;
    job->queued_at = clock_monotonic();
    job->ticket = 0;
    return apply_policy
               ? executor_execute_at(pool->executor, &job->as_task, job->priority, &job->ticket)
               : executor_try_execute(pool->executor, &job->as_task, job->priority, &job->ticket);
}

void pool_entered(struct job *job, enum executor_admission admission) {
    static const enum job_admission stored_as[] = {
        [EXECUTOR_BY_CORE_WORKER] = ADMITTED_BY_CORE_WORKER,
        [EXECUTOR_BY_QUEUE] = ADMITTED_BY_QUEUE,
        [EXECUTOR_BY_EXTRA_WORKER] = ADMITTED_BY_EXTRA_WORKER,
        [EXECUTOR_BY_CALLER] = ADMITTED_BY_CALLER,
    };
    job->admitted_by = stored_as[admission];
    job->in_pool = true;
    jobs_of(job)->jobs_in_pools++;
    job_move(job, JOB_QUEUED);
}

bool pool_take_back(struct job *job) {
    return job->state == JOB_QUEUED && job->admitted_by == ADMITTED_BY_QUEUE &&
           job->pool->executor &&
           executor_remove_ticket(job->pool->executor, &job->as_task, job->priority, job->ticket);
}

void pools_release_wakeups(struct jobs *jobs) {
    for (struct pool *pool = jobs->pools; pool; pool = pool->next)
        release_wakeups(pool);
}

void pool_join_line(struct pool *pool, struct room_ticket *ticket) {
    if (ticket->pool == pool)
        return;
    room_ticket_leave(ticket);
    ticket->pool = pool;
    DL_APPEND(pool->line, ticket);
}

void pool_call_next_in_line(struct pool *pool) {
    if (pool->line)
        pool->line->try_again(pool->line);
}

void room_ticket_leave(struct room_ticket *ticket) {
    struct pool *pool = ticket->pool;
    if (!pool)
        return;
    ticket->pool = NULL;
    DL_DELETE(pool->line, ticket);
    pool_call_next_in_line(pool);
}

static void free_counters(struct counters *counters) {
    free(counters->queue_wait.buckets);
    free(counters->run_time.buckets);
}

void pools_free(struct jobs *jobs) {
    for (struct pool *pool = jobs->pools, *next; pool; pool = next) {
        next = pool->next;
        free_counters(&pool->counters);
        free(pool->waiting_for_room.entries);
        free(pool->name);
        free(pool);
    }
    struct task *task = jobs->tasks;
    HASH_CLEAR(hh, jobs->tasks);
    for (struct task *next; task; task = next) {
        next = task->hh.next;
        if (task->config)
            config_unref(task->config->config);
        free_counters(&task->counters);
        free(task->waiting_for_slot.entries);
        free(task->name);
        free(task);
    }
}
