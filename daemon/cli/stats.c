#include "daemon/cli/stats.h"

#include "daemon/base/clock.h"
#include "daemon/cli/session.h"

static const char *prometheus;

void stats_print_daemon(FILE *stream, const json_t *stats) {
    const json_t *daemon = json_object_get(stats, "daemon");
    if (!json_object_get(daemon, "pid"))
        return;
    AUTO_BUFFER struct buffer uptime = {0}, trouble = {0};
    text_add_duration(&uptime, get_int(daemon, "uptime_ms") * MILLISECOND);
    text_print_styled(stream, STYLE_BOLD, "jobpoold");
    fprintf(stream, " %s, ", get_text(daemon, "version"));
    text_print_styled(stream, has_text(daemon, "state", "running") ? STYLE_GREEN : STYLE_YELLOW,
                      get_text(daemon, "state"));
    fprintf(stream, ", up %s, pid %lld, %lld connected\n", buffer_text(&uptime),
            get_int(daemon, "pid"), get_int(daemon, "connections"));
    if (!has_text(daemon, "storage", "ok")) {
        buffer_add_text(&trouble, "storage: ");
        text_add_value(&trouble, json_object_get(daemon, "storage"));
        text_print_styled(stream, STYLE_RED, buffer_text(&trouble));
        fputc('\n', stream);
    }
}

void stats_add_state(struct table *table, const json_t *pool) {
    if (get_bool(pool, "paused"))
        table_add_text(table, STYLE_YELLOW, "paused");
    else
        table_add_member(table, has_text(pool, "state", "running") ? STYLE_PLAIN : STYLE_YELLOW,
                         pool, "state");
}

void stats_add_percentile(struct table *table, const json_t *owner, const char *timing,
                          const char *percentile) {
    const json_t *times = json_object_get(owner, timing);
    double ms = json_number_value(json_object_get(times, percentile));
    if (get_int(times, "count"))
        text_add_duration(&table->cell, (int64_t)(ms * MILLISECOND));
    table_add_text(table, STYLE_PLAIN, get_int(times, "count") ? "" : "-");
}

void stats_add_alarm(struct table *table, const json_t *owner, const char *count) {
    table_add_member(table, get_int(owner, count) ? STYLE_RED : STYLE_PLAIN, owner, count);
}

static void add_members(struct table *table, const json_t *object, const char *const *names) {
    for (; *names; names++)
        table_add_member(table, STYLE_PLAIN, object, *names);
}

void stats_print_pools(json_t *pools) {
    struct table table;
    const char *name;
    json_t *pool;
    table_start(&table, "POOL,STATE,>CORE,>MAX,>SIZE,>BUSY,>PEAK,>QUEUE,>CAPACITY,>REJECTED");
    json_object_foreach (pools, name, pool) {
        table_add_text(&table, STYLE_PLAIN, name);
        stats_add_state(&table, pool);
        add_members(&table, pool,
                    (const char *[]){"core_size", "max_size", "pool_size", "active_count",
                                     "largest_pool_size", "queue_size", "queue_capacity", NULL});
        stats_add_alarm(&table, pool, "rejected_count");
    }
    table_finish(&table, stdout, true);
}

static void print_counts(const char *heading, json_t *owners) {
    AUTO_FREE char *headings = xasprintf(
        "%s,>WAITING,>QUEUED,>RUNNING,>DONE,>FAILED,>CANCELLED,>DISCARDED,>RETRIED", heading);
    struct table table;
    const char *name;
    json_t *owner;
    table_start(&table, headings);
    json_object_foreach (owners, name, owner) {
        table_add_text(&table, STYLE_PLAIN, name);
        add_members(&table, owner,
                    (const char *[]){"waiting", "queued", "running", "succeeded", NULL});
        stats_add_alarm(&table, owner, "failed");
        add_members(&table, owner, (const char *[]){"cancelled", "discarded", "retried", NULL});
    }
    putchar('\n');
    table_finish(&table, stdout, true);
}

static void print_times(const char *heading, json_t *owners) {
    static const char *const percentiles[] = {"p50", "p90", "p99", "max"};
    AUTO_FREE char *headings =
        xasprintf("%s,>WAIT P50,>P90,>P99,>MAX,>RUN P50,>P90,>P99,>MAX", heading);
    struct table table;
    const char *name;
    json_t *owner;
    table_start(&table, headings);
    json_object_foreach (owners, name, owner) {
        if (!get_int(json_object_get(owner, "queue_wait_ms"), "count"))
            continue;
        table_add_text(&table, STYLE_PLAIN, name);
        for (size_t i = 0; i < ARRAY_SIZE(percentiles); i++)
            stats_add_percentile(&table, owner, "queue_wait_ms", percentiles[i]);
        for (size_t i = 0; i < ARRAY_SIZE(percentiles); i++)
            stats_add_percentile(&table, owner, "run_time_ms", percentiles[i]);
    }
    fputs(table.filled ? "\n" : "", stdout);
    table_finish(&table, stdout, true);
}

static int run_stats(const struct cli_words *line) {
    (void)line;
    AUTO_JSON json_t *reply = cli_call(prometheus ? "metrics" : "stats", NULL);
    json_t *pools = json_object_get(reply, "pools"), *tasks = json_object_get(reply, "tasks");
    if (cli.json) {
        cli_print_json(reply);
    } else if (prometheus) {
        fputs(get_text(reply, "text"), stdout);
    } else {
        stats_print_daemon(stdout, reply);
        putchar('\n');
        stats_print_pools(pools);
        print_times("POOL", pools);
        print_counts("TASK", tasks);
        print_times("TASK", tasks);
    }
    return STATUS_OK;
}

static const struct cli_option options[] = {
    {"prometheus", .help = "in Prometheus' text format", .value = &prometheus},
    {0},
};

const struct cli_command cli_stats = {
    "stats",
    NULL,
    "Show counts and percentiles for each pool and task",
    "They cover the time since the daemon started. SIZE is the number of workers now,\n"
    "and PEAK the most so far. DONE jobs succeeded. WAIT is time in the queue.",
    {options},
    run_stats,
};
