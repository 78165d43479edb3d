#include "daemon/cli/commands.h"
#include "daemon/cli/session.h"
#include "daemon/cli/table.h"

static void add_synopsis(struct buffer *out, const json_t *task) {
    const char *name;
    json_t *param;
    json_object_foreach (json_object_get(task, "params"), name, param)
        buffer_printf(out, get_bool(param, "required") ? "%s%s=%s" : "%s[%s=%s]",
                      out->size ? " " : "", name, get_text(param, "type"));
    if (out->size == 0)
        buffer_add_text(out, get_bool(task, "takes_any_args") ? "any" : "-");
}

static void print_tasks(json_t *tasks) {
    struct table table;
    const char *name;
    json_t *task;
    table_start(&table, "TASK,KIND,POOL,~PARAMS,~DESCRIPTION");
    json_object_foreach (tasks, name, task) {
        table_add_text(&table, STYLE_PLAIN, name);
        table_add_member(&table, STYLE_PLAIN, task, "kind");
        table_add_member(&table, STYLE_PLAIN, task, "pool");
        add_synopsis(&table.cell, task);
        table_add_cell(&table, STYLE_PLAIN);
        table_add_text(&table, STYLE_PLAIN, get_text(task, "description"));
    }
    table_finish(&table, stdout, true);
    if (json_object_size(tasks) == 0)
        cli_warn("there is no task that you may run");
}

static void print_task(const char *task_name, json_t *task) {
    AUTO_JSON json_t *params = json_incref(json_object_get(task, "params"));
    AUTO_BUFFER struct buffer text = {0};
    escape_add(&text, slice_of(task_name));
    buffer_add_text(&text, *get_text(task, "description") ? ": " : "");
    text_add_value(&text, json_object_get(task, "description"));
    buffer_add_char(&text, '\n');
    json_object_del(task, "description");
    json_object_del(task, "params");
    text_add_args(&text, task, NULL);
    puts(buffer_text(&text));

    struct table table;
    const char *name;
    json_t *param;
    table_start(&table, "PARAM,TYPE,~RULES,~DESCRIPTION");
    json_object_foreach (params, name, param) {
        AUTO_JSON json_t *rules = json_copy(param);
        json_object_del(rules, "type");
        json_object_del(rules, "required");
        json_object_del(rules, "description");
        table_add_text(&table, STYLE_PLAIN, name);
        table_add_member(&table, STYLE_PLAIN, param, "type");
        buffer_add_text(&table.cell, get_bool(param, "required") ? "required " : "");
        text_add_args(&table.cell, rules, NULL);
        table_add_cell(&table, STYLE_PLAIN);
        table_add_text(&table, STYLE_PLAIN, get_text(param, "description"));
    }
    fputs(json_object_size(params) ? "\n" : "", stdout);
    table_finish(&table, stdout, true);
}

static int run_tasks(const struct cli_words *line) {
    if (line->count > 1)
        cli_fail_usage("name at most one task");
    AUTO_JSON json_t *reply = cli_call("tasks", NULL);
    json_t *tasks = json_object_get(reply, "tasks");
    json_t *task = line->count ? json_object_get(tasks, line->words[0]) : NULL;
    if (line->count && !task)
        cli_fail(STATUS_USAGE, "you may run no task named '%s'", line->words[0]);
    if (cli.json)
        cli_print_json(task ?: reply);
    else if (task)
        print_task(line->words[0], task);
    else
        print_tasks(tasks);
    return STATUS_OK;
}

const struct cli_command cli_tasks = {
    "tasks", "[TASK]", "List the tasks you may run, or describe one", .run = run_tasks};
