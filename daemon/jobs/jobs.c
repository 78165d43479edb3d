#include "daemon/jobs/jobs.h"

#include "daemon/base/log.h"
#include "daemon/jobs/engine.h"
#include "daemon/jobs/placement.h"
#include "daemon/jobs/pool_entry.h"
#include "daemon/jobs/progress.h"
#include "daemon/jobs/recovery.h"
#include "daemon/jobs/stopping.h"
#include "daemon/jobs/table.h"

enum {
    TIMERS = 6
};

static uv_timer_t *timer_at(struct jobs *jobs, int index) {
    return (uv_timer_t *[TIMERS]){&jobs->saving.timer,    &jobs->replenish_timer,
                                  &jobs->rejection_timer, &jobs->poll_timer,
                                  &jobs->abandon_timer,   &jobs->cancel_timer}[index];
}

static bool start(struct jobs *jobs, struct buffer *error, bool *fatal) {
    bool stopped_cleanly;
    *fatal = false;
    int failure = schedule_open(&jobs->delays, jobs->loop, CLOCK_BOOTTIME);
    failure = failure ?: schedule_open(&jobs->times_of_day, jobs->loop, CLOCK_REALTIME);
    if (!failure) {
        if (!saving_open(jobs, &stopped_cleanly, error, fatal))
            return false;
        jobs->reader = reader_open(jobs->state_dir);
        pools_apply_config(jobs);
        tasks_apply_config(jobs);
        *fatal = !recovery_load(jobs, stopped_cleanly, error);
        if (*fatal)
            return false;
        failure = saving_start(jobs);
    }
    if (failure)
        buffer_printf(error, "cannot start: %s", strerror(-failure));
    return !failure;
}

struct jobs *jobs_open(uv_loop_t *loop, struct config *config, struct buffer *error, bool *fatal) {
    struct jobs *jobs = xcalloc(1, sizeof *jobs);
    jobs->loop = loop;
    jobs->config = config_ref(config);
    jobs->state_dir = xstrdup(config->state_dir);
    jobs->opened_at = clock_monotonic();
    pthread_mutex_init(&jobs->config_lock, NULL);
    /* It only wakes the loop, which collects on every turn. */
    uv_async_init(loop, &jobs->wakeup, NULL);
    for (int i = 0; i < TIMERS; i++) {
        uv_timer_init(loop, timer_at(jobs, i));
        timer_at(jobs, i)->data = jobs;
    }
    if (start(jobs, error, fatal)) {
        placement_review(jobs);
        return jobs;
    }
    jobs_close(jobs);
    uv_run(loop, UV_RUN_NOWAIT);
    jobs_free(jobs);
    return NULL;
}

bool jobs_close(struct jobs *jobs) {
    /* The writer goes last: only it can fold the WAL into the database. */
    reader_close(jobs->reader);
    store_close(jobs->saving.store);
    if (jobs->abandoned_attempts)
        return false;
    pools_release_wakeups(jobs);
    for (struct pool *pool = jobs->pools; pool; pool = pool->next)
        if (pool->executor)
            executor_free(pool->executor);
    schedule_close(&jobs->delays);
    schedule_close(&jobs->times_of_day);
    for (int i = 0; i < TIMERS; i++)
        uv_close((uv_handle_t *)timer_at(jobs, i), NULL);
    uv_close((uv_handle_t *)&jobs->wakeup, NULL);
    return true;
}

void jobs_free(struct jobs *jobs) {
    table_free(jobs);
    tasks_free(jobs);
    pools_free(jobs);
    saving_free(jobs);
    buffer_free(&jobs->dropped);
    buffer_free(&jobs->cancels_pending);
    buffer_free(&jobs->returned);
    config_unref(jobs->config);
    free(jobs->state_dir);
    free(jobs);
}

void jobs_collect(struct jobs *jobs) {
    progress_collect(jobs);
    saving_collect(jobs);
    pools_collect(jobs);
}

void jobs_dispatch(struct jobs *jobs) {
    stopping_advance(jobs);
    saving_dispatch(jobs);
}

void jobs_release(struct jobs *jobs) {
    progress_open_gates(jobs);
    pools_release_wakeups(jobs);
    table_return_memory(jobs);
}

bool jobs_await_news(struct jobs *jobs) {
    /* Behind other jobs, the newest is not about to end. */
    if (jobs->jobs_in_pools != 1)
        lookout_forget(&jobs->lookout, LOOKOUT_JOB);
    return lookout_keeps_awake(&jobs->lookout);
}

void jobs_observe(struct jobs *jobs, struct jobs_observer observer) {
    jobs->observer = observer;
}

const struct config *jobs_config(const struct jobs *jobs) {
    return jobs->config;
}

void jobs_reconfigure(struct jobs *jobs, struct config *config) {
    config_unref(jobs->config);
    jobs->config = config_ref(config);
    jobs_reopen_error_log(jobs);
    pools_apply_config(jobs);
    tasks_apply_config(jobs);
    placement_review(jobs);
}

void jobs_warn_of_resources(struct jobs *jobs, const char *what, const char *cause) {
    int64_t now = clock_monotonic();
    if (jobs->warned_of_resources_at && now - jobs->warned_of_resources_at < 10 * SECOND)
        return;
    jobs->warned_of_resources_at = now;
    log_warning("cannot start %s: %s; jobs wait until that is possible again", what, cause);
}
