#include "daemon/cli/job.h"

#include "daemon/base/clock.h"
#include "daemon/cli/session.h"
#include "proto/json_read.h"

#include <ctype.h>

bool job_has_ended(const json_t *job) {
    return !has_text(job, "state", "waiting") && !has_text(job, "state", "queued") &&
           !has_text(job, "state", "running");
}

bool job_succeeded(const json_t *job) {
    return has_text(job, "state", "succeeded");
}

bool job_needs_revival(const json_t *job) {
    return get_bool(job, "duplicate") && has_text(job, "state", "discarded");
}

int job_exit_status(const json_t *job) {
    if (job_succeeded(job))
        return STATUS_OK;
    if (!job_has_ended(job))
        return STATUS_TIMED_OUT;
    if (has_text(job, "state", "discarded"))
        return STATUS_NEVER_RUNS;
    const json_t *failure =
        has_text(job, "state", "failed") ? json_object_get(job, "failure") : NULL;
    if (has_text(failure, "kind", "timeout"))
        return STATUS_TIMED_OUT;
    /* Across hosts, a request is checked only after it was accepted. */
    if (has_text(failure, "kind", "invalid_args") || has_text(failure, "kind", "invalid_request"))
        return STATUS_USAGE;
    if (has_text(failure, "kind", "exit"))
        return (get_int(failure, "exit_code") & 0xff) ?: STATUS_OTHER;
    if (get_int(failure, "signal") && !has_text(failure, "kind", "interrupted"))
        return STATUS_SIGNAL_BASE + (int)get_int(failure, "signal");
    return STATUS_OTHER;
}

enum style job_style(const json_t *job) {
    if (has_text(job, "state", "running"))
        return STYLE_CYAN;
    if (!job_has_ended(job))
        return STYLE_PLAIN;
    if (has_text(job, "state", "failed"))
        return STYLE_RED;
    return job_succeeded(job) ? STYLE_GREEN : STYLE_YELLOW;
}

int64_t job_run_time(const json_t *job) {
    int64_t start, end = clock_wall();
    if (!json_read_time(get_text(job, "started_at"), &start) ||
        !(has_text(job, "state", "running") || json_read_time(get_text(job, "ended_at"), &end)))
        return -1;
    return end > start ? end - start : 0;
}

const char *job_reason(const json_t *job) {
    if (job_has_ended(job))
        return job_succeeded(job) ? "" : get_text(json_object_get(job, "failure"), "message");
    if (get_bool(job, "cancel_requested"))
        return "being cancelled";
    return get_bool(job, "overdue") ? "past its timeout" : get_text(job, "waiting_for");
}

void job_add_failure(struct buffer *out, const json_t *failure) {
    AUTO_BUFFER struct buffer tail = {0};
    text_add_value(out, json_object_get(failure, "message"));
    json_read_bytes(json_object_get(failure, "stderr_tail"), &tail);
    while (tail.size && isspace((unsigned char)tail.data[tail.size - 1]))
        tail.size--;
    if (tail.size == 0)
        return;
    const char *newline = memrchr(tail.data, '\n', tail.size);
    buffer_drop_front(&tail, newline ? newline + 1 - tail.data : 0);
    buffer_add_text(out, ": ");
    escape_add(out, buffer_slice(&tail));
}

void job_add_outcome(struct buffer *out, const json_t *job) {
    const char *reason = job_reason(job);
    const char *verb = !job_has_ended(job)                                      ? "is still "
                       : job_succeeded(job) || has_text(job, "state", "failed") ? ""
                                                                                : "was ";
    buffer_printf(out, "job %lld %s", get_int(job, "id"), verb);
    text_add_value(out, json_object_get(job, "state"));
    buffer_add_text(out, *reason ? ": " : "");
    if (*reason && job_has_ended(job))
        job_add_failure(out, json_object_get(job, "failure"));
    else
        escape_add(out, slice_of(reason));
}

void job_warn_outcome(const json_t *job) {
    AUTO_BUFFER struct buffer sentence = {0};
    job_add_outcome(&sentence, job);
    cli_warn("%s", buffer_text(&sentence));
}

json_t *job_params(int64_t id) {
    return json_pack("{sI}", "id", (json_int_t)id);
}
