#include "daemon/cli/dashboard.h"

#include "daemon/cli/commands.h"
#include "daemon/cli/listing.h"
#include "daemon/cli/session.h"
#include "daemon/cli/stats.h"

#include <sys/param.h>
#include <unistd.h>

enum {
    OVERVIEW_ROWS = 8,
    SECTION_LINES = 3, /* a blank line, a title and the headings */
    WIDE_TERMINAL = 130,
};

static bool fetch_into(json_t *dashboard, const char *name, const char *method, json_t *params,
                       const char *member, struct jobpool_error *error) {
    AUTO_JSON json_t *reply = jobpool_call(cli_client(), method, params, error);
    json_object_set(dashboard, name, json_object_get(reply, member));
    return reply != NULL;
}

json_t *dashboard_fetch(int rows, struct jobpool_error *error) {
    AUTO_JSON json_t *dashboard = jobpool_call(cli_client(), "stats", NULL, error);
    bool whole =
        dashboard &&
        fetch_into(dashboard, "running", "list",
                   json_pack("{sssi}", "state", "running", "limit", rows), "jobs", error) &&
        fetch_into(dashboard, "errors", "errors", json_pack("{si}", "limit", rows), "errors",
                   error);
    return whole ? json_incref(dashboard) : NULL;
}

/* 1000000 is 1M, where that loses nothing. */
static void add_round_number(struct buffer *out, long long number) {
    const char *suffix = number && number % 1000000 == 0 ? "M"
                         : number && number % 1000 == 0  ? "k"
                                                         : "";
    buffer_printf(out, "%lld%s", number / (*suffix == 'M' ? 1000000 : *suffix ? 1000 : 1), suffix);
}

static void add_gauge(struct table *table, const json_t *pool, const char *part, const char *whole,
                      int width, enum style when_full) {
    long long used = get_int(pool, part), size = get_int(pool, whole);
    bool bounded = json_is_integer(json_object_get(pool, whole));
    text_add_gauge(&table->cell, (double)used, bounded ? (double)size : (double)INT64_MAX, width);
    buffer_printf(&table->cell, " %lld%s", used, bounded ? "/" : "");
    if (bounded)
        add_round_number(&table->cell, size);
    table_add_cell(table, used == 0                 ? STYLE_PLAIN
                          : bounded && used >= size ? when_full
                                                    : STYLE_CYAN);
}

void dashboard_print_pools(FILE *stream, const json_t *dashboard) {
    int width = text_terminal_width(STDOUT_FILENO);
    bool wide = width >= WIDE_TERMINAL;
    int gauge_width = wide ? (width - 100) / 4 : width && width < 80 ? 0 : 8;
    struct table table;
    const char *name;
    json_t *pool;
    stats_print_daemon(stream, dashboard);
    fputc('\n', stream);
    table_start(&table, wide
                            ? "POOL,STATE,WORKERS,QUEUE,>WAITING,>DONE,>FAILED,>REJECTED,>WAIT P50,"
                              ">P99,>RUN P50,>P99"
                            : "POOL,STATE,WORKERS,QUEUE,>WAITING,>DONE,>FAILED");
    json_object_foreach (json_object_get(dashboard, "pools"), name, pool) {
        table_add_text(&table, STYLE_PLAIN, name);
        stats_add_state(&table, pool);
        add_gauge(&table, pool, "active_count", "max_size", gauge_width, STYLE_CYAN);
        add_gauge(&table, pool, "queue_size", "queue_capacity", gauge_width, STYLE_RED);
        table_add_member(&table, STYLE_PLAIN, pool, "waiting");
        table_add_member(&table, STYLE_PLAIN, pool, "succeeded");
        stats_add_alarm(&table, pool, "failed");
        if (wide) {
            stats_add_alarm(&table, pool, "rejected_count");
            stats_add_percentile(&table, pool, "queue_wait_ms", "p50");
            stats_add_percentile(&table, pool, "queue_wait_ms", "p99");
            stats_add_percentile(&table, pool, "run_time_ms", "p50");
            stats_add_percentile(&table, pool, "run_time_ms", "p99");
        }
    }
    table_finish(&table, stream, true);
}

static void print_title(FILE *stream, const char *title, size_t rows) {
    fputc('\n', stream);
    text_print_styled(stream, STYLE_BOLD, title);
    fputs(rows ? "\n" : ": none\n", stream);
}

void dashboard_print_jobs(FILE *stream, json_t *dashboard, int lines) {
    json_t *running = json_object_get(dashboard, "running");
    json_t *errors = json_object_get(dashboard, "errors");
    size_t rows = MAX(lines - 2 * SECTION_LINES, 2);
    while (json_array_size(running) + json_array_size(errors) > rows)
        if (json_array_size(errors) >= json_array_size(running))
            json_array_remove(errors, 0);
        else
            json_array_remove(running, json_array_size(running) - 1);
    print_title(stream, "Running jobs", json_array_size(running));
    listing_print_jobs(stream, running, true);
    print_title(stream, "Recent failures", json_array_size(errors));
    listing_print_errors(stream, errors, true);
}

static int run_overview(const struct cli_words *line) {
    (void)line;
    struct jobpool_error error;
    AUTO_JSON json_t *dashboard = dashboard_fetch(OVERVIEW_ROWS, &error);
    if (!dashboard)
        cli_fail_request(&error);
    if (cli.json) {
        cli_print_json(dashboard);
    } else {
        dashboard_print_pools(stdout, dashboard);
        dashboard_print_jobs(stdout, dashboard, 2 * (SECTION_LINES + OVERVIEW_ROWS));
    }
    return STATUS_OK;
}

const struct cli_command cli_overview = {
    "overview", NULL, "Show the pools, running jobs and recent failures",
    "DONE and FAILED count jobs since the daemon started.", .run = run_overview};
