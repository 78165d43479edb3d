#include "daemon/nats/records.h"

#include "daemon/base/clock.h"
#include "daemon/cli/values.h"
#include "daemon/nats/queue.h"
#include "proto/json_read.h"
#include "proto/json_write.h"

#include <inttypes.h>

static char *subject_of(const char *kind, int64_t id) {
    return xasprintf("%s.%s.%" PRId64, queue_name, kind, id);
}

/* Appends the record and returns its sequence, or 0 if there is none. */
static int64_t load(const char *subject, struct buffer *text) {
    AUTO_JSON json_t *message = queue_read("records", json_pack("{ss}", "last_by_subj", subject));
    AUTO_JSON json_t *data = json_pack("{ss}", "base64", get_text(message, "data"));
    json_read_bytes(data, text);
    return get_int(message, "seq");
}

static json_t *read_subject(const char *subject, int64_t *sequence) {
    AUTO_BUFFER struct buffer text = {0};
    int64_t found = load(subject, &text);
    if (sequence)
        *sequence = found;
    json_error_t error;
    return found ? json_read(buffer_slice(&text), &error, NULL) ?: json_object() : NULL;
}

static int64_t create_subject(const char *subject, const json_t *record) {
    AUTO_BUFFER struct buffer text = {0};
    json_write_value(&text, record);
    struct link_message message = {subject, "Nats-Expected-Last-Subject-Sequence", "0",
                                   buffer_slice(&text)};
    for (int64_t since = 0;;) {
        AUTO_JSON json_t *answer = link_ask(&message);
        if (!link_error(answer))
            return get_int(answer, "seq");
        if (link_error(answer) == JSStreamWrongLastSequenceErr)
            break;
        link_stall(&since, link_error_text(answer));
    }
    /* What is there may be our own, from an attempt whose answer was lost. */
    AUTO_BUFFER struct buffer stored = {0};
    int64_t sequence = load(subject, &stored);
    return stored.size == text.size && !memcmp(stored.data, text.data, text.size) ? sequence : 0;
}

json_t *records_read(const char *kind, int64_t id, int64_t *sequence) {
    AUTO_FREE char *subject = subject_of(kind, id);
    return read_subject(subject, sequence);
}

int64_t records_create(const char *kind, int64_t id, const json_t *record) {
    AUTO_FREE char *subject = subject_of(kind, id);
    return create_subject(subject, record);
}

json_t *records_describe(const struct job_name *job) {
    return json_pack("{sI, so, so}", "id", (json_int_t)job->id, "task",
                     json_string_nocheck(job->task), "submitted_at", value_of_time(job->submitted));
}

bool records_is_about(const json_t *record, const struct job_name *job) {
    AUTO_JSON json_t *submitted = value_of_time(job->submitted);
    return json_equal(json_object_get(record, "submitted_at"), submitted);
}

json_t *records_verdict(const struct job_name *job, const char *state, const char *failure_kind,
                        const char *message) {
    json_t *outcome = records_describe(job);
    json_object_update_new(outcome, json_pack("{ss, si, so}", "state", state, "attempt", 0,
                                              "ended_at", value_of_time(clock_wall())));
    if (failure_kind)
        json_object_set_new(
            outcome, "failure",
            json_pack("{ss, so}", "kind", failure_kind, "message", json_string_nocheck(message)));
    return outcome;
}

json_t *records_settle_key(const char *task, const json_t *request, int64_t id) {
    AUTO_FREE char *prefix = queue_subject("key", task);
    AUTO_FREE char *key = queue_token(get_text(request, "key"));
    AUTO_FREE char *subject = xasprintf("%s.%s", prefix, key);
    AUTO_JSON json_t *mine =
        json_pack("{sI, sO*, sO*}", "id", (json_int_t)id, "args", json_object_get(request, "args"),
                  "stdin", json_object_get(request, "stdin"));
    for (;;) {
        json_t *first = read_subject(subject, NULL);
        if (first || !id)
            return first;
        if (create_subject(subject, mine))
            return json_incref(mine);
    }
}
