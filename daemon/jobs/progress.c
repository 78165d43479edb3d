#include "daemon/jobs/progress.h"

#include "daemon/jobs/attempt.h"
#include "daemon/jobs/engine.h"
#include "daemon/jobs/outcome.h"
#include "daemon/jobs/placement.h"
#include "daemon/jobs/state.h"
#include "daemon/jobs/table.h"

#include <utlist.h>

/* From this many reports in a millisecond, they are fetched each millisecond instead of singly. */
enum {
    FLOOD_REPORTS = 16
};

/* NULL until the loop has seen the attempt start, as the worker sets it unannounced. */
static struct attempt *attempt_of(const struct job *job) {
    return job->has_attempt ? job->attempt : NULL;
}

static void on_deadline(uv_timer_t *timer) {
    struct attempt *attempt = timer->data;
    struct job *job = attempt->job;
    if (job->reports & REPORT_ENDED || job->withdrawn || jobs_of(job)->stage == STOP_NOW)
        return;
    job->stop_requested = true;
    outcome_report_overrun(job, attempt);
}

static void start_deadline(struct attempt *attempt) {
    if (!attempt->config->in_process || !attempt->config->timeout)
        return;
    attempt->deadline = xmalloc(sizeof *attempt->deadline);
    uv_timer_init(jobs_of(attempt->job)->loop, attempt->deadline);
    attempt->deadline->data = attempt;
    timer_start(attempt->deadline, on_deadline, attempt->config->timeout);
}

static void open_gate(struct attempt *attempt) {
    if (attempt->gate == GATE_OPEN)
        return;
    attempt->gate = GATE_OPEN;
    LL_PREPEND2(jobs_of(attempt->job)->gates_to_open, attempt, next_to_open);
    start_deadline(attempt);
}

void progress_open_gates(struct jobs *jobs) {
    struct attempt *oldest = NULL, *attempt, *next;
    LL_FOREACH_SAFE2 (jobs->gates_to_open, attempt, next, next_to_open) {
        LL_PREPEND2(oldest, attempt, next_to_open);
    }
    jobs->gates_to_open = NULL;
    for (attempt = oldest; attempt; attempt = attempt->next_to_open)
        sem_post(&attempt->gate_opened);
}

/* Workers with quick jobs would take turns, each start waiting for the commit of another's. If this
 * one should be back well within a commit's time, the next commit waits and serves them all. */
static void await_if_quick(struct attempt *attempt) {
    struct saving *saving = &jobs_of(attempt->job)->saving;
    const struct task *task = attempt->job->task;
    if (attempt->gate != GATE_UNTIL_START_SYNCED || !task->counters.run_time.count ||
        task->usual_run_time > saving->usual_commit_time / 2)
        return;
    attempt->awaited_by = saving->last_begun + 1;
    saving->awaited_attempts++;
}

void progress_job_saved(struct job *job) {
    struct attempt *attempt = attempt_of(job);
    if (attempt && (attempt->gate == GATE_UNTIL_STORED ||
                    attempt->start_commit <= jobs_of(job)->saving.last_tried)) {
        await_if_quick(attempt);
        open_gate(attempt);
    }
}

void progress_request_stop(struct job *job) {
    job->stop_requested = true;
    if (attempt_of(job)) {
        open_gate(job->attempt);
        attempt_wake(job->attempt);
    }
}

void progress_stop_attempts(struct jobs *jobs, bool running_too) {
    for (struct attempt *attempt = jobs->attempts; attempt; attempt = attempt->next)
        if (running_too || attempt->gate != GATE_OPEN)
            progress_request_stop(attempt->job);
}

static void started(struct job *job) {
    struct jobs *jobs = jobs_of(job);
    struct attempt *attempt = job->attempt;
    job->has_attempt = true;
    DL_APPEND(jobs->attempts, attempt);
    attempt->start_commit = jobs->saving.last_begun + 1;
    if (!job->withdrawn)
        outcome_begin_attempt(job, attempt);
    if (attempt->gate == GATE_OPEN)
        start_deadline(attempt);
    if (job->stop_requested || jobs->stage == STOP_NOW)
        progress_request_stop(job);
    else if (attempt->gate == GATE_UNTIL_STORED && job->may_start_unsynced)
        open_gate(attempt);
    else if (attempt->gate == GATE_UNTIL_START_SYNCED || (attempt->gate && !job->saving))
        saving_hurry(jobs);
}

static void wrote(struct job *job, struct attempt *attempt) {
    struct job_progress *progress = &job_details(job)->progress;
    progress->file_bytes = 0;
    for (int stream = 0; stream < JOB_STREAMS; stream++) {
        struct output_snapshot now =
            output_snapshot(&attempt->output[stream], attempt->config->max_output);
        /* Short output is kept in the row, and so outlasts a crash as a file does. */
        bool was_in_row = progress->output[stream].data || !progress->output_size[stream];
        if (was_in_row && now.size != progress->output_size[stream])
            saving_note_change(job);
        outcome_set_output(progress, stream, now);
    }
    job_notify(job, JOB_WROTE);
}

static void leave_running(struct attempt *attempt) {
    struct jobs *jobs = jobs_of(attempt->job);
    DL_DELETE(jobs->attempts, attempt);
    if (attempt->awaited_by > jobs->saving.last_begun && jobs->saving.awaited_attempts)
        jobs->saving.awaited_attempts--;
    if (attempt->deadline)
        uv_close((uv_handle_t *)attempt->deadline, free_handle);
}

static void ended(struct job *job) {
    struct attempt *attempt = job->attempt;
    leave_running(attempt);
    job->has_attempt = false;
    job->stop_requested = false;
    placement_left_pool(job);
    if (!job->withdrawn)
        outcome_end_attempt(job, attempt);
    attempt_free(attempt);
    table_release(job);
}

static void stop_polling_when_quiet(uv_timer_t *timer) {
    struct jobs *jobs = timer->data;
    if (uv_now(jobs->loop) - jobs->flooded_at > 2) {
        /* This turn's collect still sees whatever was posted unannounced. */
        jobs->polling = false;
        uv_timer_stop(timer);
    }
}

static void watch_for_flood(struct jobs *jobs) {
    uint64_t now = uv_now(jobs->loop);
    jobs->recent_reports = now == jobs->report_millisecond ? jobs->recent_reports + 1 : 1;
    jobs->report_millisecond = now;
    if (jobs->recent_reports != FLOOD_REPORTS || jobs->jobs_in_pools < FLOOD_REPORTS)
        return;
    jobs->flooded_at = now;
    if (!atomic_exchange(&jobs->polling, true))
        uv_timer_start(&jobs->poll_timer, stop_polling_when_quiet, 1, 1);
}

void progress_collect(struct jobs *jobs) {
    if (mailbox_is_empty(&jobs->mailbox))
        return;
    for (struct mail *mail = mailbox_take(&jobs->mailbox), *next; mail; mail = next) {
        struct job *job = CONTAINER_OF(mail, struct job, mail);
        next = mail->next;
        watch_for_flood(jobs);
        unsigned reports = atomic_exchange(&job->reports, 0);
        if (reports & REPORT_STARTED)
            started(job);
        struct attempt *attempt = job->attempt;
        if (attempt->abandoned)
            continue;
        if (reports & REPORT_WROTE ||
            (reports & REPORT_ENDED && (attempt->output[0].broken || attempt->output[1].broken)))
            wrote(job, attempt);
        if (reports & REPORT_ENDED)
            ended(job);
    }
}

void progress_job_handed_back(struct job *job, enum executor_release why) {
    struct jobs *jobs = jobs_of(job);
    if (why == EXECUTOR_DROPPED) {
        buffer_add(&jobs->dropped, &job->id, sizeof job->id);
        return;
    }
    if (jobs->returned.size)
        buffer_add_char(&jobs->returned, ',');
    buffer_add_int(&jobs->returned, job->id);
    placement_left_pool(job);
    placement_advance(job);
}

void progress_abandon_hung_plugins(struct jobs *jobs) {
    struct attempt *attempt, *next;
    DL_FOREACH_SAFE (jobs->attempts, attempt, next) {
        if (!attempt->config->in_process)
            continue;
        struct failure failure = {
            "after_execute", "interrupted",
            "the in_process plugin ignored shutdown_now, and ends with the daemon", attempt->thread,
            .duration = clock_wall() - attempt->started_at};
        leave_running(attempt);
        attempt->abandoned = true;
        jobs->abandoned_attempts++;
        outcome_fail_attempt(attempt->job, attempt->config, &failure, FAILURE_BY_STOP);
    }
}
