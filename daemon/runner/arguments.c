#include "daemon/runner/arguments.h"

#include "config/spelling.h"
#include "config/value.h"
#include "proto/json_read.h"
#include "proto/json_write.h"
#include "proto/limits.h"

#include <unistd.h>

#define USE_STDIN "send the data on stdin, or in a file"

enum {
    /* exec counts a NUL and a pointer for each string. */
    EXEC_OVERHEAD = 1 + sizeof(char *),
    /* Room for the fixed environment, the program's path and an interpreter's. */
    EXEC_RESERVE = 16 * KIB,
};

static void name_argument(const char *name, struct buffer *error) {
    buffer_add_text(error, "argument ");
    spelling_add_excerpt(error, slice_of(name));
    buffer_add_text(error, ": ");
}

static const json_t *given_value(const json_t *args, const struct param_config *param) {
    const json_t *value = json_object_get(args, param->name);
    return json_is_null(value) && param->type != PARAM_JSON ? NULL : value;
}

static bool check_names(const struct task_config *task, const json_t *args, struct buffer *error) {
    const char *names[task->param_count + 1];
    for (size_t i = 0; i < task->param_count; i++)
        names[i] = task->params[i].name;
    const char *name;
    json_t *value;
    json_object_foreach ((json_t *)args, name, value) {
        size_t i = 0;
        while (i < task->param_count && strcmp(names[i], name) != 0)
            i++;
        if (i < task->param_count)
            continue;
        name_argument(name, error);
        buffer_printf(error, "task %s has no such param; ", task->name);
        if (task->param_count)
            spelling_add_suggestion(error, name, names, task->param_count);
        else
            buffer_add_text(error, "it takes no arguments");
        return false;
    }
    return true;
}

/* Checks that the value just converted can be passed to a program, and adds up what it takes. */
static bool check_passable(const struct task_config *task, const struct param_config *param,
                           const struct conversion *value, size_t *exec_bytes) {
    size_t uses = task->kind == TASK_SHELL;
    for (size_t i = 0; i < task->word_count; i++)
        uses += task->words[i].param == param;
    if (uses == 0)
        return true;
    /* A shell gets NAME=value, except that the items of a list go as words. */
    size_t prefix =
        task->kind == TASK_SHELL && param->type != PARAM_LIST ? strlen(param->name) + 1 : 0;
    size_t longest = prefix + value->longest_bytes;
    *exec_bytes += uses * (prefix + value->total_bytes + value->string_count * EXEC_OVERHEAD);
    if (value->holds_nul)
        buffer_add_text(value->error, "a program cannot be passed a NUL byte; " USE_STDIN);
    else if (longest >= EXEC_STRING_LIMIT)
        buffer_printf(value->error,
                      "%zu bytes is too long, as Linux passes a program less than 128 KiB in one "
                      "word or variable; " USE_STDIN,
                      longest);
    else if (task->words && task->words[0].param == param && value->total_bytes == 0)
        buffer_add_text(value->error, "is empty, but it names the program to run");
    else
        return true;
    return false;
}

static bool check_exec_total(const struct task_config *task, size_t bytes, struct buffer *error) {
    for (size_t i = 0; i < task->word_count; i++)
        bytes += slice_of(task->words[i].text).size + EXEC_OVERHEAD;
    for (char **entry = task->env; *entry; entry++)
        bytes += strlen(*entry) + EXEC_OVERHEAD;
    bytes += slice_of(task->shell).size + EXEC_RESERVE;
    /* The limit is never below that of one string, and asking for it is a system call. */
    if (bytes <= EXEC_STRING_LIMIT || bytes <= (size_t)sysconf(_SC_ARG_MAX))
        return true;
    buffer_printf(error,
                  "the arguments are too long together: with the environment they take %zu KiB, "
                  "and Linux passes a program at most %ld KiB; " USE_STDIN,
                  bytes / KIB, sysconf(_SC_ARG_MAX) / KIB);
    return false;
}

/* JSON that came inside strings has not met the limits as a part of the whole. */
static bool check_readable(struct slice json, struct buffer *error) {
    json_error_t problem;
    json_auto_t *tree = json_read(json, &problem, NULL);
    if (!tree)
        buffer_printf(error, "the arguments are too large as JSON: %s", problem.text);
    return tree;
}

static bool convert_all(const struct task_config *task, const json_t *args, struct slice cwd,
                        struct buffer *out, struct buffer *error) {
    AUTO_BUFFER struct buffer cause = {0};
    size_t start = out->size, exec_bytes = 0;
    bool any_parsed = false;
    buffer_add_char(out, '{');
    for (size_t i = 0; i < task->param_count; i++) {
        const struct param_config *param = &task->params[i];
        const json_t *value = given_value(args, param) ?: param->default_value;
        struct conversion conversion = {.cwd = cwd, .out = out, .error = &cause};
        json_write_key(out, param->name);
        if (!value)
            buffer_printf(&cause, "missing; task %s needs it (type %s)", task->name,
                          param_type_names[param->type]);
        if (!value || !value_convert(param, value, &conversion) ||
            !check_passable(task, param, &conversion, &exec_bytes)) {
            name_argument(param->name, error);
            buffer_add(error, cause.data, cause.size);
            return false;
        }
        any_parsed |= conversion.was_parsed;
    }
    buffer_add_char(out, '}');
    return (!exec_bytes || check_exec_total(task, exec_bytes, error)) &&
           (!any_parsed ||
            check_readable((struct slice){out->data + start, out->size - start}, error));
}

bool arguments_check(const struct task_config *task, const json_t *args, struct slice cwd,
                     struct buffer *out, struct buffer *error) {
    if (args && !json_is_null(args) && !json_is_object(args)) {
        buffer_add_text(error, "args must be an object of names and values");
        return false;
    }
    if (task->takes_any_args && json_is_object(args)) {
        json_write_value(out, args);
        return true;
    }
    size_t start = out->size;
    if (check_names(task, args, error) && convert_all(task, args, cwd, out, error))
        return true;
    out->size = start;
    return false;
}

static void describe_value(struct buffer *out, const char *name, const json_t *value) {
    if (value) {
        json_write_key(out, name);
        json_write_value(out, value);
    }
}

void arguments_describe(const struct task_config *task, struct buffer *out) {
    buffer_add_char(out, '{');
    for (size_t i = 0; i < task->param_count; i++) {
        const struct param_config *param = &task->params[i];
        json_write_key(out, param->name);
        buffer_add_char(out, '{');
        json_member_text(out, "type", param_type_names[param->type]);
        json_member_bool(out, "required", !param->default_value);
        json_member_text(out, "description", param->description);
        describe_value(out, "default", param->default_value);
        describe_value(out, "choices", param->choices);
        json_member_text(out, "pattern", param->pattern);
        describe_value(out, "min", param->min);
        describe_value(out, "max", param->max);
        buffer_add_char(out, '}');
    }
    buffer_add_char(out, '}');
}
