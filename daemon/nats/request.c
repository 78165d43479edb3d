#include "daemon/nats/request.h"

#include "daemon/base/clock.h"
#include "proto/json_read.h"
#include "proto/limits.h"

static bool is_local(const char *name) {
    return !strcmp(name, "args") || !strcmp(name, "stdin") || !strcmp(name, "cwd") ||
           !strcmp(name, "label");
}

static const char *objection(const char *name, const json_t *value, const char *task) {
    const char *text = json_string_value(value) ?: "";
    int64_t time;
    if (is_local(name))
        return NULL;
    if (!strcmp(name, "task"))
        return strcmp(text, task) ? "differs from the task in the subject" : NULL;
    if (!strcmp(name, "key"))
        return *text && strlen(text) == json_string_length(value) &&
                       strlen(text) <= LIMIT_NAME_BYTES
                   ? NULL
                   : "must be a string of 1 to 1024 bytes";
    if (!strcmp(name, "delay_ms"))
        return json_is_integer(value) && json_integer_value(value) >= 0 &&
                       json_integer_value(value) < FOREVER / MILLISECOND
                   ? NULL
                   : "must be a whole number of milliseconds, 0 or more";
    if (!strcmp(name, "run_at"))
        return json_read_time(text, &time) ? NULL : "must be an RFC 3339 time";
    if (!strcmp(name, "priority"))
        return "cannot be honoured across hosts, which take a task's jobs in order. Give urgent "
               "work a task and a pool of its own";
    if (!strcmp(name, "after"))
        return "cannot be honoured across hosts. Wait for the earlier jobs, then submit this one";
    return "is unknown. A job may have args, stdin, cwd, label, key, delay_ms and run_at";
}

static bool says_nothing(const char *name, const json_t *value) {
    return json_is_null(value) ||
           (!strcmp(name, "priority") && json_is_integer(value) && !json_integer_value(value)) ||
           (!strcmp(name, "args") && json_is_object(value) && !json_object_size(value));
}

bool request_check(json_t *request, const char *task, struct buffer *error) {
    if (!json_is_object(request)) {
        buffer_add_text(error, "a job must be a JSON object");
        return false;
    }
    const char *name, *why;
    json_t *value;
    void *next;
    json_object_foreach_safe(request, next, name, value) {
        if (says_nothing(name, value)) {
            json_object_del(request, name);
        } else if ((why = objection(name, value, task))) {
            buffer_printf(error, "`%.64s` %s", name, why);
            return false;
        }
    }
    if (json_object_get(request, "delay_ms") && json_object_get(request, "run_at")) {
        buffer_add_text(error, "give either `delay_ms` or `run_at`");
        return false;
    }
    if (json_object_get(request, "key") && link_size_of(request) > link_max_body()) {
        buffer_add_text(error, "the job and the record of its key exceed the server's max_payload");
        return false;
    }
    return true;
}

int64_t request_due(const json_t *request, int64_t submitted) {
    int64_t due = 0, delay = get_int(request, "delay_ms") * MILLISECOND;
    json_read_time(get_text(request, "run_at"), &due);
    return delay ? clock_after(submitted, delay) : due;
}

json_t *request_local_params(const json_t *request) {
    json_t *params = json_object(), *value;
    const char *name;
    json_object_foreach ((json_t *)request, name, value)
        if (is_local(name))
            json_object_set(params, name, value);
    return params;
}
