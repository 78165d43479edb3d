#include "daemon/nats/methods.h"

#include "daemon/base/clock.h"
#include "daemon/base/log.h"
#include "daemon/nats/host.h"
#include "daemon/nats/queue.h"
#include "daemon/nats/request.h"
#include "proto/json_read.h"
#include "proto/json_write.h"

#include <inttypes.h>
#include <stdarg.h>
#include <sys/param.h>
#include <unistd.h>

#define LONGEST_TASK_TOKEN 255 /* of a consumer's name */
#define CANCEL_ATTEMPTS 10

json_t *method_result(json_t *result) {
    return json_pack("{so}", "result", result);
}

json_t *method_error(const char *reason, const char *format, ...) {
    char message[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    return json_pack("{s:{si, so, s:{ss}}}", "error", "code", -32000, "message",
                     json_string_nocheck(message), "data", "reason", reason);
}

json_t *method_finished_job(const json_t *outcome) {
    json_t *job = json_copy((json_t *)outcome);
    json_object_del(job, "stdout");
    json_object_del(job, "stderr");
    return method_result(job);
}

json_t *method_output(const json_t *outcome, const json_t *params, struct buffer *raw) {
    bool is_stderr = has_text(params, "stream", "stderr");
    AUTO_BUFFER struct buffer kept = {0};
    json_read_bytes(json_object_get(outcome, is_stderr ? "stderr" : "stdout"), &kept);
    json_int_t end = (json_int_t)kept.size, offset = MIN(get_int(params, "offset"), end);
    bool cut = get_bool(outcome, "result_dropped") ||
               end < get_int(outcome, is_stderr ? "stderr_bytes" : "stdout_bytes");
    json_t *chunk = json_pack("{sI, sI, sb, sb, sI}", "offset", offset, "next_offset", end, "eof",
                              true, "truncated", cut, "attempt", get_int(outcome, "attempt"));
    if (cut)
        json_object_set_new(
            chunk, "truncated_by",
            json_string(
                "only the head that fits a NATS message is published; the job's host has more"));
    const char *data = buffer_text(&kept) + offset;
    if (get_bool(params, "raw")) {
        json_object_set_new(chunk, "size", json_integer(end - offset));
        buffer_add(raw, data, end - offset);
    } else {
        json_object_set_new(chunk, "data", jobpool_encode_bytes(data, end - offset));
    }
    return method_result(chunk);
}

json_t *method_get(int64_t id) {
    /* A job leaves the queue only after it has an outcome, so look in this order. */
    struct job_name job = {.id = id};
    AUTO_FREE char *task = id > 0 ? queue_find(id, &job.submitted) : NULL;
    AUTO_JSON json_t *outcome = records_read("outcome", id, NULL);
    job.task = task;
    if (outcome && (!task || records_is_about(outcome, &job)))
        return method_finished_job(outcome);
    if (!task)
        return method_error("not_found", "there is no job %" PRId64 ", or its outcome has expired",
                            id);
    AUTO_JSON json_t *claim = records_read("claim", id, NULL);
    json_t *unfinished = records_describe(&job);
    json_object_update_new(unfinished,
                           json_pack("{ss, si, sO*}", "state", claim ? "running" : "queued",
                                     "attempt", !!claim, "host", json_object_get(claim, "host")));
    return method_result(unfinished);
}

/* An unclaimed job is claimed for nobody, so that no host can start it. */
static bool cancel_unfinished(const struct job_name *job, const char *host) {
    if (*host)
        return host_ask(host, host_request("cancel", job));
    AUTO_JSON json_t *claim = records_describe(job);
    json_object_set_new(claim, "host", json_string("(cancelled)"));
    if (!records_create("claim", job->id, claim))
        return false;
    AUTO_JSON json_t *outcome = records_verdict(job, "cancelled", NULL, NULL);
    records_create("outcome", job->id, outcome);
    queue_delete("jobs", job->id);
    return true;
}

json_t *method_cancel(int64_t id) {
    for (int attempt = 0; attempt < CANCEL_ATTEMPTS; attempt++) {
        struct job_name job = {.id = id};
        AUTO_FREE char *task = id > 0 ? queue_find(id, &job.submitted) : NULL;
        AUTO_JSON json_t *outcome = records_read("outcome", id, NULL);
        AUTO_JSON json_t *claim = records_read("claim", id, NULL);
        job.task = task;
        if (!task || outcome || cancel_unfinished(&job, get_text(claim, "host"))) {
            json_t *reply = method_get(id), *now = json_object_get(reply, "result");
            if (has_text(now, "state", "running"))
                json_object_set(now, "cancel_requested", json_true());
            return reply;
        }
        usleep(100 * MILLISECOND);
    }
    return method_error("unreachable", "job %" PRId64 " is not cancelled: its host does not answer",
                        id);
}

static bool same_member(const json_t *one, const json_t *other, const char *name) {
    const json_t *a = json_object_get(one, name), *b = json_object_get(other, name);
    return a == b || json_equal(a, b);
}

static json_t *answer_duplicate(const json_t *first, const json_t *request) {
    if (!same_member(first, request, "args") || !same_member(first, request, "stdin"))
        return method_error("key_conflict", "the key belongs to job %lld, with other args or stdin",
                            get_int(first, "id"));
    json_t *reply = method_get(get_int(first, "id"));
    json_object_set(json_object_get(reply, "result"), "duplicate", json_true());
    return reply;
}

/* The name may be a typo, or its host may be yet to start. */
static void warn_if_unknown(const char *task) {
    static char *checked;
    if (checked && strcmp(checked, task) == 0)
        return;
    free(checked);
    checked = xstrdup(task);
    if (!queue_knows(task))
        log_warning("no host has served this task yet; its jobs wait until one does");
}

static json_t *add_job(const char *task, const json_t *request) {
    AUTO_BUFFER struct buffer text = {0};
    json_write_value(&text, request);
    if (text.size > link_max_body())
        return method_error("too_large",
                            "the job takes %zu bytes, and the NATS server's max_payload leaves "
                            "room for %zu; pass a file's name instead of its contents",
                            text.size, link_max_body());
    AUTO_JSON json_t *answer = queue_add(task, buffer_slice(&text));
    if (link_error(answer))
        return method_error("rejected", "the queue is full, or its server is (%s); try again later",
                            link_error_text(answer));
    warn_if_unknown(task);
    return method_result(json_pack("{sI, so, ss, si}", "id", get_int(answer, "seq"), "task",
                                   json_string_nocheck(task), "state", "queued", "attempt", 0));
}

json_t *method_submit(json_t *params) {
    const char *task = get_text(params, "task");
    AUTO_FREE char *token = queue_token(task);
    if (!*task || strlen(token) > LONGEST_TASK_TOKEN)
        return method_error(
            "unknown_task",
            "a task's name must have 1 to %d bytes across hosts, where any byte but "
            "an ASCII letter, a digit, - or _ counts as three",
            LONGEST_TASK_TOKEN);
    AUTO_BUFFER struct buffer why = {0};
    if (!request_check(params, task, &why))
        return method_error("invalid_params", "%s", buffer_text(&why));
    if (!json_object_get(params, "key"))
        return add_job(task, params);

    AUTO_JSON json_t *earlier = records_settle_key(task, params, 0);
    if (earlier)
        return answer_duplicate(earlier, params);
    AUTO_JSON json_t *reply = add_job(task, params);
    json_int_t id = get_int(json_object_get(reply, "result"), "id");
    AUTO_JSON json_t *first = id ? records_settle_key(task, params, id) : NULL;
    return get_int(first, "id") == id ? json_incref(reply) : answer_duplicate(first, params);
}
