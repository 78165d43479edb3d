#include "config/units.h"
#include "daemon/base/clock.h"
#include "daemon/cli/commands.h"
#include "daemon/cli/listing.h"
#include "daemon/cli/session.h"
#include "daemon/cli/table.h"
#include "daemon/cli/values.h"
#include "proto/limits.h"

#include <sys/param.h>

enum {
    DEFAULT_LIMIT = 100,
    FOLLOW_LIMIT = 10000
};

static const char *task, *pool, *kind, *hook, *job, *since, *limit, *follow, *summary;

static int64_t since_time(void) {
    AUTO_BUFFER struct buffer ignored = {0};
    int64_t age;
    if (units_parse_duration(since, &age, &ignored))
        return MAX(clock_wall() - age, 0);
    return value_time("--since takes a duration such as 2h, or a time", since, -1);
}

static json_t *filters(void) {
    json_t *params = json_object();
    value_set_text(params, "task", task);
    value_set_text(params, "pool", pool);
    value_set_text(params, "kind", kind);
    value_set_text(params, "hook", hook);
    if (job)
        json_object_set_new(params, "job", json_integer(value_job_id(job)));
    if (since)
        json_object_set_new(params, "since", value_of_time(since_time()));
    if (limit)
        json_object_set_new(params, "limit",
                            json_integer(value_int("--limit", limit, 1, LIMIT_LIST_LENGTH)));
    return params;
}

static void print_summary(json_t *params) {
    json_object_set_new(params, "summary", json_true());
    AUTO_JSON json_t *reply = cli_call("errors", json_incref(params));
    const json_t *causes = json_object_get(reply, "causes");
    if (cli.json) {
        cli_print_json(reply);
        return;
    }
    struct table table;
    table_start(&table, ">COUNT,TASK,KIND,LAST,>JOB,~MESSAGE");
    for (size_t i = 0; i < json_array_size(causes); i++) {
        const json_t *cause = json_array_get(causes, i);
        table_add_member(&table, STYLE_PLAIN, cause, "count");
        table_add_member(&table, STYLE_PLAIN, cause, "task");
        table_add_member(&table, STYLE_RED, cause, "kind");
        text_add_time(&table.cell, get_text(cause, "last_time"), true);
        table_add_cell(&table, STYLE_PLAIN);
        table_add_member(&table, STYLE_PLAIN, cause, "last_job");
        table_add_member(&table, STYLE_PLAIN, cause, "message");
    }
    table_finish(&table, stdout, true);
    if (json_array_size(causes) == 0)
        cli_warn("no errors");
}

static void print_lines(json_t *params) {
    size_t printed = 0;
    do {
        AUTO_JSON json_t *reply = cli_call("errors", json_incref(params));
        const json_t *errors = json_object_get(reply, "errors");
        for (size_t i = 0; cli.json && i < json_array_size(errors); i++)
            cli_print_json(json_array_get(errors, i));
        if (!cli.json)
            listing_print_errors(stdout, errors, printed == 0);
        printed += json_array_size(errors);
        if (get_bool(reply, "more") && !json_object_get(params, "after"))
            cli_warn("earlier lines did not fit one reply; narrow the filters, or see --summary");
        json_object_set(params, "after", json_object_get(reply, "cursor"));
        json_object_set_new(params, "follow", json_true());
        json_object_set_new(params, "limit", json_integer(FOLLOW_LIMIT));
    } while (follow && cli_flush());
    if (printed == 0 && !cli.json)
        cli_warn("no errors");
    else if (printed == DEFAULT_LIMIT && !limit)
        cli_warn("these are the last %d; see --limit and --summary", DEFAULT_LIMIT);
}

static int run_errors(const struct cli_words *line) {
    (void)line;
    if (summary && follow)
        cli_fail_usage("--summary cannot go with --follow");
    AUTO_JSON json_t *params = filters();
    (summary ? print_summary : print_lines)(params);
    return STATUS_OK;
}

static const struct cli_option options[] = {
    {"follow", 'f', .help = "go on printing new ones", .value = &follow},
    {"summary", 's', .help = "count them by cause", .value = &summary},
    {"task", 't', "TASK", "only of this task", .value = &task},
    {"pool", 'p', "POOL", "only of this pool", .value = &pool},
    {"kind", 'k', "KIND", "only of this kind", .value = &kind},
    {"hook", 0, "HOOK", "only from this hook", .value = &hook},
    {"job", 'j', "ID", "only of this job", .value = &job},
    {"since", 0, "WHEN", "only since then: 2h, 09:00, 2030-01-31", .value = &since},
    {"limit", 'n', "N", "the last N; default 100", .value = &limit},
    {0},
};

const struct cli_command cli_errors = {
    "errors",
    NULL,
    "Show the error log: a line for each failed attempt",
    "Kinds: exit, signal, timeout, spawn, oom, error, crash, interrupted, dependency.\n"
    "Hooks: after_execute, uncaught, rejected, recovery.",
    {options},
    run_errors,
};
