#include "daemon/jobs/outcome.h"

#include "daemon/jobs/dependencies.h"
#include "daemon/jobs/engine.h"
#include "daemon/jobs/placement.h"
#include "daemon/jobs/state.h"
#include "proto/limits.h"

#include <sys/param.h>

/* A job that was running at this many of the daemon's deaths may be their cause. */
enum {
    MOST_INTERRUPTIONS = 3
};

void outcome_set_output(struct job_progress *progress, int stream, struct output_snapshot output) {
    int64_t cut_flag = JOB_STDOUT_CUT << stream;
    slice_own(&output.bytes);
    job_progress_set(&progress->output[stream], output.bytes);
    progress->output_size[stream] = output.size;
    progress->file_bytes += output.file_bytes;
    progress->flags = output.cut ? progress->flags | cut_flag : progress->flags & ~cut_flag;
}

void outcome_begin_attempt(struct job *job, const struct attempt *attempt) {
    struct job_details *details = job_details(job);
    if (job->attempt_count) {
        job_clear_outcome(job);
        details->progress.file_bytes = 0;
        for (int stream = 0; stream < JOB_STREAMS; stream++)
            outcome_set_output(&details->progress, stream, (struct output_snapshot){0});
    }
    job->attempt_count = attempt->number;
    details->progress.started_at = attempt->started_at;
    details->lacks_resources = false;
    job_move(job, JOB_RUNNING);
}

static bool is_being_cancelled(const struct job *job) {
    return job_progress(job)->flags & JOB_CANCEL_REQUESTED;
}

static bool has_retries_left(const struct job *job, const struct task_config *config) {
    return config && job_progress(job)->failures < config->retries && !is_being_cancelled(job);
}

static const struct failure overrun = {
    "after_execute", "timeout",
    .message = "timed out; an in_process plugin can only be asked to stop"};

static bool is_overdue(const struct job *job) {
    return job_progress(job)->flags & JOB_OVERDUE;
}

void outcome_report_overrun(struct job *job, const struct attempt *attempt) {
    struct failure failure = overrun;
    failure.thread = attempt->thread;
    failure.duration = attempt->config->timeout;
    failure_log(job, &failure, has_retries_left(job, attempt->config));
    job->details->progress.flags |= JOB_OVERDUE;
    saving_note_change(job);
}

/* Doubles with each failure, less up to a quarter so that retries spread out. */
static int64_t backoff(const struct task_config *config, int64_t failures) {
    int64_t delay = config->backoff;
    for (; failures > 1 && delay > 0 && delay < config->max_backoff; failures--)
        delay = clock_after(delay, delay);
    delay = MIN(delay, config->max_backoff);
    return delay - delay / 4000 * (int64_t)arc4random_uniform(1000);
}

void outcome_fail_attempt(struct job *job, const struct task_config *config,
                          const struct failure *failure, enum failure_cause cause) {
    struct job_progress *progress = &job_details(job)->progress;
    bool overdue = is_overdue(job), interrupted = !overdue && cause != FAILURE_OF_THE_JOB;
    bool free_of_charge = interrupted && config && config->idempotent && !is_being_cancelled(job);
    bool again = free_of_charge || has_retries_left(job, config);
    struct failure told = overdue ? overrun : *failure;
    progress->ended_at = clock_wall();
    if (interrupted && is_being_cancelled(job)) {
        failure_note_attempt(job, JOB_CANCELLED, NULL);
        job_move(job, JOB_CANCELLED);
        return;
    }
    if (interrupted && cause == FAILURE_BY_CRASH &&
        ++progress->interruptions >= MOST_INTERRUPTIONS) {
        told.message =
            "the daemon died three times while this job was running, so it is not started again";
        again = false;
    }
    if (!overdue)
        failure_log(job, &told, again);
    failure_attach(job, &told);
    failure_note_attempt(job, JOB_FAILED, &told);
    progress->failures += !free_of_charge;
    if (!again) {
        job_move(job, JOB_FAILED);
        return;
    }
    job->task->counters.retried++;
    job->pool->counters.retried++;
    job_clear_outcome(job);
    if (!free_of_charge)
        placement_delay(job, backoff(config, progress->failures));
    job_move(job, free_of_charge ? JOB_QUEUED : JOB_WAITING);
    saving_hurry(jobs_of(job));
    placement_advance(job);
}

static void undo_attempt(struct job *job, const struct attempt *attempt) {
    job->attempt_count--;
    job->details->progress.started_at = 0;
    if (is_being_cancelled(job)) {
        job_move(job, JOB_CANCELLED);
        return;
    }
    bool lacks_resources = attempt->outcome.status == RUN_NO_RESOURCES;
    if (lacks_resources) {
        jobs_warn_of_resources(jobs_of(job), "a job", attempt->outcome.message);
        job->details->lacks_resources = true;
        placement_delay(job, RESOURCE_RETRY);
    }
    job_move(job, lacks_resources ? JOB_WAITING : JOB_QUEUED);
    saving_hurry(jobs_of(job));
    placement_advance(job);
}

static void count_times(struct counters *counters, const struct attempt *attempt) {
    histogram_add(&counters->queue_wait, attempt->queue_wait);
    histogram_add(&counters->run_time, attempt->run_time);
}

static void succeed(struct job *job, struct attempt *attempt) {
    struct job_progress *progress = &job->details->progress;
    progress->ended_at = attempt->ended_at;
    failure_note_attempt(job, JOB_SUCCEEDED, NULL);
    job->ends_unsynced = job->ends_unsynced && attempt->config->idempotent &&
                         progress->result.size <= LIMIT_RUN_OUTPUT_BYTES &&
                         !dependencies_exist_on(job);
    job_move(job, JOB_SUCCEEDED);
    if (job->ends_unsynced)
        job_publish_end(job);
}

void outcome_end_attempt(struct job *job, struct attempt *attempt) {
    struct job_progress *progress = &job->details->progress;
    struct run_outcome *outcome = &attempt->outcome;
    if (!attempt->ran && !is_overdue(job)) {
        undo_attempt(job, attempt);
        return;
    }
    job->task->usual_run_time = recent_average(job->task->usual_run_time, attempt->run_time);
    count_times(&job->task->counters, attempt);
    count_times(&job->pool->counters, attempt);
    if (outcome->exit_code >= 0 && outcome->status != RUN_STOPPED) {
        progress->flags |= JOB_HAS_EXIT_CODE;
        progress->exit_code = outcome->exit_code;
    }
    progress->result = slice_of(outcome->result);
    outcome->result = NULL;
    jobs_of(job)->saving.result_bytes += progress->result.size;
    if (outcome->status == RUN_SUCCEEDED && !is_overdue(job))
        succeed(job, attempt);
    else
        outcome_fail_attempt(job, attempt->config, &attempt->failure,
                             outcome->status == RUN_STOPPED ? FAILURE_BY_STOP : FAILURE_OF_THE_JOB);
}
