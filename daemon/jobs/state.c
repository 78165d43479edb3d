#include "daemon/jobs/state.h"

#include "daemon/jobs/dependencies.h"
#include "daemon/jobs/engine.h"
#include "daemon/jobs/placement.h"
#include "daemon/jobs/progress.h"

#include <assert.h>
#include <inttypes.h>
#include <utlist.h>

#define TO(state) (1 << JOB_##state)

static const unsigned char allowed_moves[JOB_STATES] = {
    [JOB_WAITING] = TO(WAITING) | TO(QUEUED) | TO(FAILED) | TO(CANCELLED) | TO(DISCARDED),
    [JOB_QUEUED] =
        TO(WAITING) | TO(QUEUED) | TO(RUNNING) | TO(FAILED) | TO(CANCELLED) | TO(DISCARDED),
    [JOB_RUNNING] =
        TO(WAITING) | TO(QUEUED) | TO(SUCCEEDED) | TO(FAILED) | TO(CANCELLED) | TO(DISCARDED),
    [JOB_SUCCEEDED] = 0,
    [JOB_FAILED] = TO(WAITING) | TO(QUEUED),
    [JOB_CANCELLED] = TO(WAITING) | TO(QUEUED),
    [JOB_DISCARDED] = TO(WAITING) | TO(QUEUED),
};

static void count(struct job *job, int change) {
    job->task->counters.jobs[job->shown_state] += change;
    job->pool->counters.jobs[job->shown_state] += change;
}

static void show(struct job *job) {
    struct jobs_observer *observer = &jobs_of(job)->observer;
    if (job->was_shown && job->shown_state == job->state)
        return;
    if (job->was_shown)
        count(job, -1);
    job->was_shown = true;
    job->shown_state = job->state;
    if (!job->withdrawn)
        count(job, 1);
    if (observer->job_changed)
        observer->job_changed(observer->context, job);
}

/* A success can share a commit if nobody waits for it, or if its pool has more to do anyway. Not
 * for long unless it is idempotent: after a crash it would count as interrupted. */
static void schedule_saving_of_end(const struct job *job) {
    bool watched = job->watches && !job->ends_unsynced;
    if (job->state != JOB_SUCCEEDED || (watched && !job->pool->counters.jobs[JOB_QUEUED]) ||
        (!job->ends_unsynced && dependencies_exist_on(job)))
        saving_hurry(jobs_of(job));
    else if (watched || !job->task->config->idempotent)
        saving_soon(jobs_of(job));
}

void job_move(struct job *job, enum job_state state) {
    assert(allowed_moves[job->state] & 1 << state);
    bool changed = job->state != state || job->stored_state < 0;
    job->state = state;
    if (changed && !job->withdrawn)
        saving_note_change(job);
    if (!job_state_is_final(state)) {
        show(job);
        return;
    }
    struct job_progress *progress = &job_details(job)->progress;
    progress->ended_at = progress->ended_at ?: clock_wall();
    progress->flags &= ~(JOB_CANCEL_REQUESTED | JOB_OVERDUE);
    schedule_saving_of_end(job);
}

void job_change_pool(struct job *job, struct pool *pool) {
    count(job, job->was_shown ? -1 : 0);
    job->pool = pool;
    count(job, job->was_shown ? 1 : 0);
    if (job->stored_state != STORED_NOT_YET)
        job->stored_state = STORED_UNKNOWN;
}

void job_publish_end(struct job *job) {
    show(job);
    job_notify(job, JOB_ENDED);
    dependencies_parent_ended(job);
}

void job_withdraw(struct job *job) {
    job->withdrawn = true;
    job_notify(job, JOB_NOT_SAVED);
    if (!placement_remove(job))
        progress_request_stop(job);
    job->state = JOB_DISCARDED;
    show(job);
}

static bool is_for(const struct job_watch *watch, const struct job *job, enum job_event event) {
    bool its_commit_is_over = watch->commit <= jobs_of(job)->saving.last_tried;
    if (event == JOB_NOT_SAVED)
        return job->withdrawn || (watch->events & JOB_SAVED && its_commit_is_over);
    return watch->events & event && (event != JOB_SAVED || its_commit_is_over);
}

void job_notify(struct job *job, enum job_event event) {
    /* All are taken off first, as one may watch again when it is told. */
    struct job_watch *told = NULL, *watch, *next;
    DL_FOREACH_SAFE (job->watches, watch, next) {
        if (is_for(watch, job, event)) {
            job_unwatch(watch);
            DL_APPEND(told, watch);
        }
    }
    DL_FOREACH_SAFE (told, watch, next)
        watch->notify(watch, job, event);
}

/* Nobody may hear of a job, set aside or not, before its submit is on disk. */
bool job_is_set_aside(const struct job *job) {
    return job->hold == HOLD_RESTART && !job->dirty && !job->saving;
}

void job_watch(struct job *job, struct job_watch *watch) {
    struct jobs *jobs = jobs_of(job);
    unsigned already = (job->dirty || job->saving ? 0 : JOB_SAVED) |
                       (job_state_is_final(job->shown_state) ? JOB_ENDED : 0) |
                       (job_is_set_aside(job) ? JOB_SET_ASIDE : 0);
    if (already &= watch->events) {
        watch->notify(watch, job, already & -already);
        return;
    }
    watch->job = job;
    watch->commit = jobs->saving.last_begun + job->dirty;
    DL_APPEND(job->watches, watch);
    if (job->dirty && (job_state_is_final(job->state) ||
                       (watch->events & JOB_SAVED && job->stored_state != STORED_NOT_YET)))
        saving_hurry(jobs);
}

void job_unwatch(struct job_watch *watch) {
    if (watch->job)
        DL_DELETE(watch->job->watches, watch);
    watch->job = NULL;
}

void job_explain_event(const struct job *job, enum job_event event, struct rpc_error *error) {
    const struct saving *saving = &jobs_of(job)->saving;
    if (event == JOB_SET_ASIDE) {
        error->id = job->id;
        rpc_fail(error, RPC_STILL_QUEUED,
                 "the daemon is stopping; job %" PRId64 " stays stored and runs after the next "
                 "start, so do not send it again",
                 job->id);
    } else if (job->withdrawn &&
               (saving->snapshot.batch.outcome == STORE_NOT_SAVED || !job->saving)) {
        saving_explain_refusal(saving, error);
    } else {
        error->outcome = "unknown";
        error->id = job->id;
        rpc_fail(error, RPC_STORAGE,
                 "the outcome is unknown: the change could not be synced (%s) but may still take "
                 "effect; check job %" PRId64 ", or use a `key` to resend safely",
                 saving->failure, job->id);
    }
}
