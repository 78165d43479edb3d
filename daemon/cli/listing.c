#include "daemon/cli/listing.h"

#include "daemon/cli/job.h"
#include "daemon/cli/session.h"
#include "daemon/cli/table.h"
#include "daemon/cli/values.h"

#include <sys/param.h>
#include <unistd.h>

enum {
    PAGE_JOBS = 2000
};

static const char *task, *pool, *label;

const struct cli_option listing_options[] = {
    {"task", 't', "TASK", "only jobs of this task", .value = &task},
    {"pool", 'p', "POOL", "only jobs in this pool", .value = &pool},
    {"label", 'l', "TEXT", "only jobs with this label", .value = &label},
    {0},
};

bool listing_has_filters(void) {
    return task || pool || label;
}

bool listing_fetch(const char *state, int64_t limit, void (*take)(json_t *jobs, void *context),
                   void *context) {
    AUTO_JSON json_t *params = json_object();
    value_set_text(params, "state", state);
    value_set_text(params, "task", task);
    value_set_text(params, "pool", pool);
    value_set_text(params, "label", label);
    for (;;) {
        json_object_set_new(params, "limit", json_integer(MIN(limit, PAGE_JOBS)));
        AUTO_JSON json_t *page = cli_call("list", json_incref(params));
        json_t *jobs = json_object_get(page, "jobs");
        size_t count = json_array_size(jobs);
        take(jobs, context);
        limit -= (int64_t)count;
        if (limit <= 0 || !get_bool(page, "more") || !cli_flush())
            return get_bool(page, "more");
        json_object_set(params, "before", json_object_get(json_array_get(jobs, count - 1), "id"));
    }
}

static void add_job(struct table *table, const json_t *job, const char *folder) {
    table_add_member(table, STYLE_PLAIN, job, "id");
    table_add_member(table, job_style(job), job, "state");
    table_add_member(table, STYLE_PLAIN, job, "task");
    text_add_time(&table->cell, get_text(job, "submitted_at"), true);
    table_add_cell(table, STYLE_PLAIN);
    int64_t run_time = job_run_time(job);
    if (run_time >= 0)
        text_add_duration(&table->cell, run_time);
    table_add_text(table, STYLE_PLAIN, run_time >= 0 ? "" : "-");

    struct buffer *details = &table->cell;
    const json_t *label_value = json_object_get(job, "label");
    if (label_value) {
        buffer_add_char(details, '[');
        text_add_value(details, label_value);
        buffer_add_text(details, "] ");
    }
    text_add_args(details, json_object_get(job, "args"), folder);
    if (*job_reason(job)) {
        buffer_add_text(details, details->size ? "  (" : "(");
        escape_add(details, slice_of(job_reason(job)));
        buffer_add_char(details, ')');
    }
    table_add_cell(table, STYLE_PLAIN);
}

void listing_print_jobs(FILE *stream, const json_t *jobs, bool with_headings) {
    struct table table;
    /* The end of a path says the most, and is what a terminal would cut off. */
    AUTO_FREE char *folder = isatty(STDOUT_FILENO) ? getcwd(NULL, 0) : NULL;
    table_start(&table, ">ID,STATE,TASK,SUBMITTED,>RAN,~DETAILS");
    for (size_t i = 0; i < json_array_size(jobs); i++)
        add_job(&table, json_array_get(jobs, i), folder);
    table_finish(&table, stream, with_headings);
}

void listing_print_errors(FILE *stream, const json_t *errors, bool with_headings) {
    struct table table;
    table_start(&table, "TIME,>JOB,TASK,KIND,~MESSAGE");
    for (size_t i = 0; i < json_array_size(errors); i++) {
        const json_t *error = json_array_get(errors, i);
        bool will_retry = get_bool(error, "will_retry");
        text_add_time(&table.cell, get_text(error, "time"), true);
        table_add_cell(&table, STYLE_PLAIN);
        table_add_member(&table, STYLE_PLAIN, error, "job");
        table_add_member(&table, STYLE_PLAIN, error, "task");
        table_add_member(&table, will_retry ? STYLE_YELLOW : STYLE_RED, error, "kind");
        buffer_add_text(&table.cell, will_retry ? "(retried) " : "");
        job_add_failure(&table.cell, error);
        table_add_cell(&table, STYLE_PLAIN);
    }
    table_finish(&table, stream, with_headings);
}
