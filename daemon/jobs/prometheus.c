/* The stats in Prometheus' text format, which wants each family's samples together. */
#include "daemon/jobs/engine.h"
#include "daemon/jobs/stats.h"

#include <inttypes.h>

/* A pool or a task. */
struct subject {
    const char *name;
    const struct counters *counters;
    const struct pool *pool;
    struct executor_stats now;
};

struct page {
    struct buffer *out;
    const char *kind; /* "pool" or "task": in the family's name, and the label */
    const struct subject *subjects;
    size_t count;
    const char *family;
};

static void begin_family(struct page *page, const char *name, const char *type, const char *help) {
    page->family = name;
    buffer_printf(page->out, "# HELP jobpool_%s_%s %s\n# TYPE jobpool_%s_%s %s\n", page->kind, name,
                  help, page->kind, name, type);
}

/* The config allows nothing in a name that would need escaping. */
static void sample(const struct page *page, const struct subject *subject, const char *suffix,
                   const char *label, const char *label_value, double value) {
    buffer_printf(page->out, "jobpool_%s_%s%s{%s=\"%s\"", page->kind, page->family, suffix,
                  page->kind, subject->name);
    if (label)
        buffer_printf(page->out, ",%s=\"%s\"", label, label_value);
    buffer_printf(page->out, "} %.15g\n", value);
}

#define EACH_SUBJECT(page)                                                                         \
    for (const struct subject *it = (page)->subjects; it < (page)->subjects + (page)->count; it++)

#define FAMILY(page, name, type, help, value)                                                      \
    do {                                                                                           \
        begin_family(page, name, type, help);                                                      \
        EACH_SUBJECT (page)                                                                        \
            sample(page, it, "", NULL, NULL, (double)(value));                                     \
    } while (0)

static void write_states(struct page *page, const char *label, int first, int last) {
    EACH_SUBJECT (page) {
        for (int state = first; state <= last; state++)
            sample(page, it, "", label, job_state_names[state], (double)it->counters->jobs[state]);
    }
}

static void write_summary(struct page *page, const char *name, const char *help, size_t offset) {
    static const struct {
        const char *name;
        int percent;
    } quantiles[] = {{"0.5", 50}, {"0.9", 90}, {"0.99", 99}};
    begin_family(page, name, "summary", help);
    EACH_SUBJECT (page) {
        const struct histogram *times = (const void *)((const char *)it->counters + offset);
        for (size_t i = 0; i < ARRAY_SIZE(quantiles); i++)
            sample(page, it, "", "quantile", quantiles[i].name,
                   (double)histogram_percentile(times, quantiles[i].percent) / SECOND);
        sample(page, it, "_sum", NULL, NULL, (double)times->sum / SECOND);
        sample(page, it, "_count", NULL, NULL, (double)times->count);
    }
}

static void write_counters(struct page *page) {
    begin_family(page, "jobs", "gauge", "Unfinished jobs.");
    write_states(page, "state", JOB_WAITING, JOB_RUNNING);
    begin_family(page, "jobs_ended_total", "counter", "Jobs that ended.");
    write_states(page, "outcome", JOB_SUCCEEDED, JOB_DISCARDED);
    FAMILY(page, "retries_total", "counter", "Failed attempts that were tried again.",
           it->counters->retried);
    write_summary(page, "queue_wait_seconds", "Time from entering the pool to starting.",
                  offsetof(struct counters, queue_wait));
    write_summary(page, "run_time_seconds", "Time that attempts ran.",
                  offsetof(struct counters, run_time));
}

static void write_pool_families(struct page *page) {
    FAMILY(page, "core_size", "gauge", "The core_size setting.", it->pool->settings.core_size);
    FAMILY(page, "max_size", "gauge", "The max_size setting.", it->pool->settings.max_size);
    FAMILY(page, "queue_capacity", "gauge", "The queue_capacity setting.",
           it->pool->settings.queue_capacity);
    FAMILY(page, "paused", "gauge", "1 while the pool is paused.", it->pool->paused);
    FAMILY(page, "workers", "gauge", "Worker threads.", it->now.pool_size);
    FAMILY(page, "active_workers", "gauge", "Workers running a job.", it->now.active_count);
    FAMILY(page, "largest_size", "gauge", "The most workers so far.", it->now.largest_pool_size);
    FAMILY(page, "queue_size", "gauge", "Jobs in the queue.", it->now.queue_size);
    FAMILY(page, "completed_total", "counter", "Attempts that workers completed.",
           it->now.completed_task_count);
    FAMILY(page, "rejected_total", "counter", "Jobs that met the rejection policy.",
           it->pool->rejected_count);
}

static struct page page_of(struct buffer *out, const char *kind, const struct buffer *subjects) {
    return (struct page){out, kind, (const struct subject *)subjects->data,
                         .count = subjects->size / sizeof(struct subject)};
}

void stats_write_prometheus(const struct jobs *jobs, struct buffer *out) {
    AUTO_BUFFER struct buffer subjects = {0};
    buffer_printf(out,
                  "# HELP jobpool_storage_ok 1 while the store can be written.\n"
                  "# TYPE jobpool_storage_ok gauge\njobpool_storage_ok %d\n",
                  !jobs->saving.failure);
    for (const struct pool *pool = jobs->pools; pool; pool = pool->next) {
        struct subject subject = {pool->name, &pool->counters, .pool = pool};
        if (!stats_shows_pool(pool))
            continue;
        executor_get_stats(pool->executor, &subject.now);
        buffer_add(&subjects, &subject, sizeof subject);
    }
    struct page page = page_of(out, "pool", &subjects);
    write_pool_families(&page);
    write_counters(&page);

    subjects.size = 0;
    for (const struct task *task = jobs->tasks; task; task = task->hh.next) {
        struct subject subject = {task->name, .counters = &task->counters};
        if (stats_shows_task(task))
            buffer_add(&subjects, &subject, sizeof subject);
    }
    page = page_of(out, "task", &subjects);
    write_counters(&page);
}
