#include "daemon/jobs/stats.h"

#include "daemon/jobs/engine.h"
#include "proto/json_write.h"

#include <inttypes.h>
#include <unistd.h>

static const char *const pool_state_names[] = {
    [EXECUTOR_RUNNING] = "running", [EXECUTOR_SHUTDOWN] = "shutdown",     [EXECUTOR_STOP] = "stop",
    [EXECUTOR_TIDYING] = "tidying", [EXECUTOR_TERMINATED] = "terminated",
};

static void member_milliseconds(struct buffer *out, const char *name, int64_t duration) {
    int part = (int)(duration % MILLISECOND);
    json_member_int(out, name, duration / MILLISECOND);
    buffer_add(out, (char[]){'.', '0' + part / 100, '0' + part / 10 % 10, '0' + part % 10}, 4);
}

static void write_histogram(struct buffer *out, const char *name,
                            const struct histogram *histogram) {
    json_write_key(out, name);
    buffer_add_char(out, '{');
    json_member_int(out, "count", histogram->count);
    member_milliseconds(out, "sum", histogram->sum);
    member_milliseconds(out, "p50", histogram_percentile(histogram, 50));
    member_milliseconds(out, "p90", histogram_percentile(histogram, 90));
    member_milliseconds(out, "p99", histogram_percentile(histogram, 99));
    member_milliseconds(out, "max", histogram->max);
    buffer_add_char(out, '}');
}

static void write_counters(struct buffer *out, const struct counters *counters) {
    for (int state = 0; state < JOB_STATES; state++)
        json_member_int(out, job_state_names[state], counters->jobs[state]);
    json_member_int(out, "retried", counters->retried);
    write_histogram(out, "queue_wait_ms", &counters->queue_wait);
    write_histogram(out, "run_time_ms", &counters->run_time);
}

void stats_write_pool(const struct pool *pool, struct buffer *out) {
    const struct pool_settings *settings = &pool->settings;
    struct executor_stats now;
    executor_get_stats(pool->executor, &now);
    buffer_add_char(out, '{');
    json_member_text(out, "state", pool_state_names[now.state]);
    json_member_bool(out, "paused", pool->paused);
    json_member_int(out, "core_size", settings->core_size);
    json_member_int(out, "max_size", settings->max_size);
    json_member_int(out, "pool_size", now.pool_size);
    json_member_int(out, "active_count", now.active_count);
    json_member_int(out, "largest_pool_size", now.largest_pool_size);
    json_member_int(out, "queue_size", now.queue_size);
    if (settings->queue_capacity == CONFIG_UNBOUNDED)
        json_member_text(out, "queue_capacity", "unbounded");
    else
        json_member_int(out, "queue_capacity", settings->queue_capacity);
    json_member_int(out, "task_count", now.task_count);
    json_member_int(out, "completed_task_count", now.completed_task_count);
    json_member_int(out, "rejected_count", pool->rejected_count);
    json_member_int(out, "keep_alive_ms", settings->keep_alive / MILLISECOND);
    json_member_bool(out, "allow_core_timeout", settings->allow_core_timeout);
    json_member_bool(out, "prestart", settings->prestart);
    json_member_text(out, "growth", pool_growth_names[settings->growth]);
    json_member_text(out, "rejection", pool_rejection_names[settings->rejection]);
    json_member_text(out, "thread_name_prefix", settings->thread_name_prefix);
    write_counters(out, &pool->counters);
    buffer_add_char(out, '}');
}

bool stats_shows_pool(const struct pool *pool) {
    for (const struct pool *later = pool->next; pool->retired && later; later = later->next)
        if (strcmp(later->name, pool->name) == 0)
            return false;
    return pool->executor && pool != pool->jobs->callers;
}

void stats_write(const struct jobs *jobs, int connections, struct buffer *out) {
    buffer_add_text(out, "{\"daemon\":{");
    json_member_text(out, "version", JOBPOOL_VERSION);
    json_member_int(out, "pid", getpid());
    json_member_int(out, "uptime_ms", (clock_monotonic() - jobs->opened_at) / MILLISECOND);
    json_member_text(out, "state", jobs_are_stopping(jobs) ? "stopping" : "running");
    json_member_int(out, "connections", connections);
    json_member_text(out, "storage", jobs->saving.failure ?: "ok");
    buffer_add_text(out, "},\"pools\":{");
    /* The config allows nothing in a name that would need escaping. */
    for (const struct pool *pool = jobs->pools; pool; pool = pool->next) {
        if (stats_shows_pool(pool)) {
            json_write_key(out, pool->name);
            stats_write_pool(pool, out);
        }
    }
    buffer_add_text(out, "},\"tasks\":{");
    for (const struct task *task = jobs->tasks; task; task = task->hh.next) {
        if (!stats_shows_task(task))
            continue;
        json_write_key(out, task->name);
        buffer_add_char(out, '{');
        json_member_text(out, "pool", task->pool ? task->pool->name : "");
        write_counters(out, &task->counters);
        buffer_add_char(out, '}');
    }
    buffer_add_text(out, "}}");
}

bool stats_shows_task(const struct task *task) {
    const int64_t *jobs = task->counters.jobs;
    return !task->retired || jobs[JOB_WAITING] || jobs[JOB_QUEUED] || jobs[JOB_RUNNING];
}

void stats_write_summary(const struct jobs *jobs, struct buffer *out) {
    int64_t total[JOB_STATES] = {0};
    for (const struct pool *pool = jobs->pools; pool; pool = pool->next)
        for (int state = 0; state < JOB_STATES; state++)
            total[state] += pool->counters.jobs[state];
    buffer_printf(out,
                  "%s%s%" PRId64 " running, %" PRId64 " queued, %" PRId64 " waiting; %" PRId64
                  " succeeded, %" PRId64 " failed",
                  jobs_are_stopping(jobs) ? "Stopping: " : "",
                  jobs->saving.failure ? "The store cannot be written! " : "", total[JOB_RUNNING],
                  total[JOB_QUEUED], total[JOB_WAITING], total[JOB_SUCCEEDED], total[JOB_FAILED]);
}
