#include "daemon/jobs/job_json.h"

#include "daemon/jobs/placement.h"
#include "proto/json_write.h"

static const char *const admission_names[] = {
    [ADMITTED_BY_CORE_WORKER] = "core_worker",
    [ADMITTED_BY_QUEUE] = "queue",
    [ADMITTED_BY_EXTRA_WORKER] = "extra_worker",
    [ADMITTED_BY_CALLER] = "caller",
};

static void write_attempts(struct buffer *out, struct slice lines) {
    json_write_key(out, "attempts");
    buffer_add_char(out, '[');
    buffer_add_lines_as_list(out, (struct slice){lines.data, lines.size - 1});
    buffer_add_char(out, ']');
}

static void write_progress(struct buffer *out, const struct job_progress *progress) {
    json_member_time(out, "run_at", progress->run_at);
    json_member_time(out, "started_at", progress->started_at);
    json_member_time(out, "ended_at", progress->ended_at);
    if (progress->flags & JOB_HAS_EXIT_CODE)
        json_member_int(out, "exit_code", progress->exit_code);
    json_member_raw(out, "result", progress->result);
    json_member_raw(out, "failure", progress->failure);
    if (progress->attempts.size)
        write_attempts(out, progress->attempts);
    if (progress->output_size[0])
        json_member_int(out, "stdout_bytes", progress->output_size[0]);
    if (progress->output_size[1])
        json_member_int(out, "stderr_bytes", progress->output_size[1]);
    if (progress->flags & (JOB_STDOUT_CUT | JOB_STDERR_CUT))
        json_member_bool(out, "output_truncated", true);
    if (progress->flags & JOB_CANCEL_REQUESTED)
        json_member_bool(out, "cancel_requested", true);
    if (progress->flags & JOB_OVERDUE)
        json_member_bool(out, "overdue", true);
}

void job_json_open(struct buffer *out, const struct job_record *record, enum job_detail detail) {
    buffer_add_char(out, '{');
    json_member_int(out, "id", record->id);
    json_member_text(out, "task", record->task);
    json_member_text(out, "pool", record->pool);
    json_member_text(out, "state", job_state_names[record->state]);
    json_member_int(out, "attempt", record->attempt);
    json_member_int(out, "uid", record->uid);
    if (detail == JOB_IN_FULL) {
        json_member_raw(out, "args", record->args);
        json_member_raw(out, "after", record->after);
    }
    json_member_text(out, "label", record->label.data);
    json_member_text(out, "key", record->key.data);
    if (record->priority || detail == JOB_IN_FULL)
        json_member_int(out, "priority", record->priority);
    json_member_text(out, "admitted_by", admission_names[record->admitted_by]);
    json_member_time(out, "submitted_at", record->submitted_at);
    write_progress(out, &record->progress);
}

void job_json_add_live(struct buffer *out, const struct job *job, enum job_state state) {
    if (job->shown_state != state || job_state_is_final(state))
        return;
    AUTO_BUFFER struct buffer reason = {0};
    placement_explain(job, &reason);
    if (reason.size)
        json_member_text(out, "waiting_for", buffer_text(&reason));
}

void job_json_open_view(struct buffer *out, const struct job_view *view, enum job_detail detail) {
    job_json_open(out, &view->record, detail);
    if (view->live)
        job_json_add_live(out, view->live, view->record.state);
}
