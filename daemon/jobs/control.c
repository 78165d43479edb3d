/* Cancel and retry. */
#include "daemon/jobs/dependencies.h"
#include "daemon/jobs/engine.h"
#include "daemon/jobs/placement.h"
#include "daemon/jobs/progress.h"
#include "daemon/jobs/state.h"
#include "daemon/jobs/table.h"

#include <inttypes.h>

/* A worker that borrowed a job may have given it back to the queue. */
static void cancel_again(uv_timer_t *timer) {
    struct jobs *jobs = timer->data;
    AUTO_BUFFER struct buffer ids = jobs->cancels_pending;
    jobs->cancels_pending = (struct buffer){0};
    for (size_t i = 0; i < ids.size / sizeof(int64_t); i++) {
        struct job *job = jobs_find_live(jobs, ((const int64_t *)ids.data)[i]);
        if (job && job->state == JOB_QUEUED && job_progress(job)->flags & JOB_CANCEL_REQUESTED)
            job_cancel(job, false);
    }
}

void job_cancel(struct job *job, bool unless_running) {
    if (job_state_is_final(job->state))
        return;
    if (placement_remove(job)) {
        job_move(job, JOB_CANCELLED);
        return;
    }
    if (unless_running)
        return;
    /* Stored, so that a crash during kill_grace does not bring the job back. */
    job_details(job)->progress.flags |= JOB_CANCEL_REQUESTED;
    saving_note_change(job);
    progress_request_stop(job);
    if (job->state == JOB_QUEUED) {
        buffer_add(&jobs_of(job)->cancels_pending, &job->id, sizeof job->id);
        timer_start(&jobs_of(job)->cancel_timer, cancel_again, 5 * MILLISECOND);
    }
}

static void revive(struct job *job) {
    job_clear_outcome(job);
    struct job_progress *progress = &job->details->progress;
    progress->failures = progress->interruptions = 0;
    if (job->attempt_count)
        progress->run_at = job->details->delayed_until = 0;
    job->may_start_unsynced = false;
    saving_hurry(jobs_of(job));
    placement_advance(job);
}

/* Returns the job if nothing that it depends on is still failed. */
static struct job *revive_dependant(struct jobs *jobs, int64_t id) {
    struct job *job = jobs_find_live(jobs, id);
    struct job_record record;
    if (job) {
        if (!(job_progress(job)->flags & JOB_FAILED_BY_DEPENDENCY) || dependencies_link_again(job))
            return NULL;
    } else if (!dependencies_find_failed(jobs, id) &&
               reader_get(jobs->reader, id, READ_WHOLE, &record)) {
        job = table_restore(jobs, &record);
        dependencies_link_again(job);
    }
    if (job)
        revive(job);
    return job;
}

static void add_dependants(struct job_heap *candidates, const struct job *parent) {
    AUTO_BUFFER struct buffer ids = {0};
    dependencies_list_failed_dependants(parent, &ids);
    for (size_t i = 0; i < ids.size / sizeof(int64_t); i++)
        job_heap_add_id(candidates, ((const int64_t *)ids.data)[i]);
}

/* A job is younger than all that it depends on, so in id order each is looked at once. */
static void revive_descendants(struct job *ancestor) {
    struct job_heap candidates = {0};
    add_dependants(&candidates, ancestor);
    for (int64_t last = 0; candidates.count;) {
        int64_t id = job_heap_take_id(&candidates);
        const struct job *job = id == last ? NULL : revive_dependant(jobs_of(ancestor), id);
        if (job)
            add_dependants(&candidates, job);
        last = id;
    }
    free(candidates.entries);
}

static bool check_retryable(struct jobs *jobs, const struct job_view *view,
                            struct rpc_error *error) {
    const struct job_record *record = &view->record;
    if (view->live || record->state == JOB_SUCCEEDED)
        return rpc_fail(error, RPC_NOT_RETRYABLE,
                        "job %" PRId64
                        " %s %s; only a failed, cancelled or discarded job can be retried",
                        record->id, record->state == JOB_SUCCEEDED ? "has" : "is",
                        job_state_names[record->state]);
    int64_t failed = dependencies_find_failed(jobs, record->id);
    if (failed)
        return rpc_fail(error, RPC_NOT_RETRYABLE,
                        "job %" PRId64 " depends on job %" PRId64 ", which did not succeed; retry "
                        "that one instead",
                        record->id, failed);
    return jobs_check_capacity(jobs, record, error) && table_check_reader(jobs, error);
}

struct job *jobs_retry(struct jobs *jobs, const struct job_view *view, struct rpc_error *error) {
    struct job *job = NULL;
    reader_begin(jobs->reader);
    if (check_retryable(jobs, view, error)) {
        job = table_restore(jobs, &view->record);
        dependencies_link_again(job);
        revive(job);
        revive_descendants(job);
    }
    reader_end(jobs->reader);
    return job;
}
