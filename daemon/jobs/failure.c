#include "daemon/jobs/failure.h"

#include "daemon/jobs/engine.h"
#include "proto/json_write.h"

#include <inttypes.h>
#include <sys/param.h>

enum {
    MESSAGE_BYTES = 4096,
    SHORT_MESSAGE_BYTES = 256,
    BACKTRACE_BYTES = 16384,
    KEPT_ATTEMPTS = 20,
    REJECTION_LINES_A_SECOND = 20,
};

static void member_cut(struct buffer *out, const char *name, const char *text, size_t most) {
    if (!text)
        return;
    size_t size = strnlen(text, most);
    while (size > 0 && (text[size] & 0xc0) == 0x80)
        size--;
    json_write_key(out, name);
    json_write_text(out, (struct slice){text, size});
}

static void write_cause(struct buffer *out, const struct failure *failure, bool in_full) {
    json_member_text(out, "kind", failure->kind);
    member_cut(out, "message", failure->message, in_full ? MESSAGE_BYTES : SHORT_MESSAGE_BYTES);
    if (failure->has_exit_code)
        json_member_int(out, "exit_code", failure->exit_code);
    if (failure->signal)
        json_member_int(out, "signal", failure->signal);
    if (in_full && failure->stderr_tail.size) {
        json_write_key(out, "stderr_tail");
        json_write_text(out, failure->stderr_tail);
    }
    if (in_full)
        member_cut(out, "backtrace", failure->backtrace, BACKTRACE_BYTES);
}

/* What a line is about. A rejection may have no job, and a sum of them no single user. */
struct subject {
    const struct task *task;
    const struct pool *pool;
    int64_t id, uid, attempt, count;
};

static void member_int_or_null(struct buffer *out, const char *name, int64_t value, bool known) {
    if (known)
        json_member_int(out, name, value);
    else
        json_member_raw(out, name, slice_of("null"));
}

static void log_line(struct subject subject, const struct failure *failure, bool will_retry) {
    struct jobs *jobs = subject.task->jobs;
    struct buffer *out = &jobs->saving.error_lines;
    buffer_add_char(out, '{');
    json_member_time(out, "time", clock_wall());
    json_member_text(out, "hook", failure->hook);
    member_int_or_null(out, "job", subject.id, subject.id > 0);
    json_member_text(out, "task", subject.task->name);
    json_member_text(out, "pool", subject.pool->name);
    json_member_text(out, "thread", failure->thread ?: "main");
    json_member_int(out, "attempt", subject.attempt);
    member_int_or_null(out, "uid", subject.uid, subject.uid >= 0);
    json_member_int(out, "duration_ms", failure->duration / MILLISECOND);
    json_member_bool(out, "will_retry", will_retry);
    if (subject.count)
        json_member_int(out, "count", subject.count);
    write_cause(out, failure, true);
    buffer_add_text(out, "}\n");
    saving_hurry(jobs);
}

void failure_log(struct job *job, const struct failure *failure, bool will_retry) {
    log_line((struct subject){job->task, job->pool, job->id, job->uid, job->attempt_count, 0},
             failure, will_retry);
}

void failure_attach(struct job *job, const struct failure *failure) {
    struct buffer json = {0};
    buffer_add_char(&json, '{');
    write_cause(&json, failure, true);
    buffer_add_char(&json, '}');
    job_progress_set(&job_details(job)->progress.failure, buffer_slice(&json));
}

void failure_note_attempt(struct job *job, enum job_state state, const struct failure *failure) {
    struct job_progress *progress = &job_details(job)->progress;
    struct slice kept = progress->attempts;
    if (!failure && !kept.data)
        return;
    int count = 0;
    for (size_t at = 0; at < kept.size; at++)
        count += kept.data[at] == '\n';
    for (; count >= KEPT_ATTEMPTS; count--) {
        const char *rest = (const char *)rawmemchr(kept.data, '\n') + 1;
        kept = (struct slice){rest, kept.size - (rest - kept.data)};
    }
    struct buffer lines = {0};
    buffer_add(&lines, kept.data, kept.size);
    buffer_add_char(&lines, '{');
    json_member_int(&lines, "attempt", job->attempt_count);
    json_member_time(&lines, "started_at", progress->started_at);
    json_member_time(&lines, "ended_at", progress->ended_at);
    json_member_text(&lines, "state", job_state_names[state]);
    if (failure) {
        buffer_add_text(&lines, ",\"failure\":{");
        write_cause(&lines, failure, false);
        buffer_add_char(&lines, '}');
    }
    buffer_add_text(&lines, "}\n");
    job_progress_set(&progress->attempts, buffer_slice(&lines));
}

void failure_sum_up_rejections(struct jobs *jobs) {
    uv_timer_stop(&jobs->rejection_timer);
    for (struct task *task = jobs->tasks; task; task = task->hh.next) {
        int64_t unlogged = task->rejections_this_second - REJECTION_LINES_A_SECOND;
        task->rejections_this_second = 0;
        if (unlogged > 0)
            log_line((struct subject){task, task->pool, .uid = -1, .count = unlogged},
                     &(struct failure){
                         "rejected", "rejected",
                         .message = "more jobs were rejected or discarded in the last second"},
                     false);
    }
}

static void on_second_over(uv_timer_t *timer) {
    failure_sum_up_rejections(timer->data);
}

void failure_log_rejection(struct task *task, uid_t uid, int64_t id, const char *message) {
    uv_timer_t *timer = &task->jobs->rejection_timer;
    if (!uv_is_active((uv_handle_t *)timer))
        timer_start(timer, on_second_over, SECOND);
    if (++task->rejections_this_second <= REJECTION_LINES_A_SECOND)
        log_line((struct subject){task, task->pool, id, uid, .count = 1},
                 &(struct failure){"rejected", id ? "discarded" : "rejected", .message = message},
                 false);
}
