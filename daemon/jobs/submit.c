/* Admission of a new job: keys, limits and the rejection policies. */
#include "daemon/jobs/dependencies.h"
#include "daemon/jobs/engine.h"
#include "daemon/jobs/failure.h"
#include "daemon/jobs/placement.h"
#include "daemon/jobs/pool_entry.h"
#include "daemon/jobs/state.h"
#include "daemon/jobs/table.h"
#include "proto/json_read.h"

#include <inttypes.h>

static bool same_bytes(struct slice a, struct slice b) {
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

static bool same_json(struct slice a, struct slice b) {
    if (same_bytes(a, b))
        return true;
    json_error_t error;
    json_auto_t *first = json_read(a, &error, NULL);
    json_auto_t *second = json_read(b, &error, NULL);
    return json_equal(first, second);
}

static bool check_duplicate(struct jobs *jobs, int64_t id, const struct job_record *sent,
                            struct job_view *first, struct rpc_error *error) {
    if (!jobs_find(jobs, id, READ_WHOLE, first, error))
        return false;
    if (same_json(first->record.args, sent->args) && same_bytes(first->record.input, sent->input))
        return true;
    error->id = id;
    return rpc_fail(error, RPC_KEY_CONFLICT,
                    "this key belongs to job %" PRId64 ", which has other args or stdin; use a new "
                    "key for new work",
                    id);
}

bool jobs_check_capacity(struct jobs *jobs, const struct job_record *record,
                         struct rpc_error *error) {
    if (jobs->stage != STOP_NOT_YET)
        return rpc_fail(error, RPC_SHUTTING_DOWN,
                        "the daemon is shutting down; send the job again after its next start");
    if (jobs->queued_bytes + job_size_for(record) > (uint64_t)jobs->config->max_queued_bytes)
        return rpc_fail_limit(error, "max_queued_bytes",
                              "unfinished jobs would hold more than max_queued_bytes (%" PRId64
                              " bytes) of memory; send it again later, or raise that setting",
                              jobs->config->max_queued_bytes);
    return true;
}

static struct job *make_job(struct task *task, const struct submission *submission) {
    struct jobs *jobs = task->jobs;
    struct job *job = job_new(&submission->record);
    job->id = jobs->saving.next_id;
    job->task = task;
    job->pool = task->pool;
    job->checked_generation = jobs->config->generation;
    job->stored_state = STORED_NOT_YET;
    job->submitted_at = clock_wall();
    if (submission->delay)
        placement_delay(job, submission->delay);
    job->ends_unsynced = submission->is_run && task->config->idempotent &&
                         !submission->record.key.data && !submission->parent_count &&
                         saving_allows_unsynced(jobs, job->id);
    atomic_init(&job->may_start_unsynced, job->ends_unsynced);
    return job;
}

static void accept_job(struct job *job) {
    jobs_of(job)->saving.next_id++;
    table_add(job);
}

static void discard(struct job *job, const char *why) {
    failure_log_rejection(job->task, job->uid, job->id, why);
    job_move(job, JOB_DISCARDED);
}

static void discard_dropped(struct jobs *jobs) {
    for (size_t i = 0; i < jobs->dropped.size / sizeof(int64_t); i++) {
        struct job *victim = jobs_find_live(jobs, ((const int64_t *)jobs->dropped.data)[i]);
        placement_left_pool(victim);
        discard(victim,
                "discarded for a newer job, as the pool was full (rejection: discard_oldest)");
    }
    jobs->dropped.size = 0;
}

static enum submit_status enter(struct job *job, enum executor_admission admission) {
    accept_job(job);
    if (admission == EXECUTOR_DISCARDED) {
        discard(job, "discarded, as the pool was full (rejection: discard)");
    } else {
        placement_take_slot(job);
        pool_entered(job, admission);
    }
    discard_dropped(jobs_of(job));
    return admission == EXECUTOR_BY_CALLER ? SUBMIT_CALLER_RUNS : SUBMIT_ACCEPTED;
}

/* What the pool's rejection policy makes of a job that it has no room for. */
static enum executor_admission apply_policy(struct job *job) {
    struct pool *pool = job->pool;
    switch (pool->settings.rejection) {
    case REJECTION_CALLER_RUNS:
        /* A paused pool starts nothing, so its callers wait as under `block`. */
        return !pool->paused && pool_offer(pool->jobs->callers, job, false) ? EXECUTOR_BY_CALLER
                                                                            : EXECUTOR_REFUSED;
    case REJECTION_DISCARD:
        return EXECUTOR_DISCARDED;
    case REJECTION_DISCARD_OLDEST:
        return pool_offer(pool, job, true);
    default:
        return EXECUTOR_REFUSED;
    }
}

static enum submit_status reject(struct job *job, struct rpc_error *error) {
    const struct pool *pool = job->pool;
    rpc_fail(error, RPC_REJECTED,
             "pool '%s' is full (max_size %d, queue_capacity %" PRId64 "); send the job again "
             "later, or raise one of those",
             pool->name, pool->settings.max_size, pool->settings.queue_capacity);
    failure_log_rejection(job->task, job->uid, 0, buffer_text(&error->message));
    return SUBMIT_REFUSED;
}

static enum submit_status offer(struct job *job, struct room_ticket *ticket,
                                struct rpc_error *error) {
    struct pool *pool = job->pool;
    enum pool_rejection policy = pool->settings.rejection;
    bool callers_wait = policy == REJECTION_BLOCK || policy == REJECTION_CALLER_RUNS;
    if (!callers_wait || !pool->line || pool->line == ticket) {
        placement_fill_pool(pool);
        enum executor_admission admission =
            pool->waiting_for_room.count ? EXECUTOR_REFUSED : pool_offer(pool, job, false);
        if (admission != EXECUTOR_REFUSED)
            return enter(job, admission);
        /* Nothing is discarded for the sake of a job that could not be stored. */
        if (pool->jobs->saving.failure && !callers_wait && policy != REJECTION_ABORT) {
            saving_explain_refusal(&pool->jobs->saving, error);
            return SUBMIT_REFUSED;
        }
        admission = apply_policy(job);
        pool->rejected_count += admission != EXECUTOR_REFUSED || !callers_wait;
        if (admission != EXECUTOR_REFUSED)
            return enter(job, admission);
    }
    if (!callers_wait)
        return reject(job, error);
    pool_join_line(pool, ticket);
    return SUBMIT_BLOCKED;
}

static enum submit_status admit(struct job *job, const struct submission *submission,
                                struct rpc_error *error) {
    int64_t failed = dependencies_link_new(job, submission->parents, submission->parent_count);
    if (!table_check_reader(jobs_of(job), error))
        return SUBMIT_REFUSED;
    if (placement_find_hold(job) == HOLD_NONE)
        return offer(job, submission->ticket, error);
    accept_job(job);
    placement_advance(job);
    if (failed)
        dependencies_fail(job, failed);
    return SUBMIT_ACCEPTED;
}

/* A job that went straight to a worker has no ticket. Its start will hurry a commit for both. */
static void hasten_acknowledgement(const struct job *job) {
    if (job->in_pool && !job->ticket && !job->task->config->idempotent)
        saving_soon(jobs_of(job));
    else
        saving_hurry(jobs_of(job));
}

enum submit_status jobs_submit(struct jobs *jobs, const struct submission *submission,
                               struct job_view *view, struct rpc_error *error) {
    const struct job_record *record = &submission->record;
    struct task *task = tasks_find(jobs, record->task);
    int64_t first = record->key.data ? table_find_key(jobs, record) : 0;
    if (first && check_duplicate(jobs, first, record, view, error))
        return SUBMIT_DUPLICATE;
    if (first && error->reason != RPC_NOT_FOUND)
        return SUBMIT_REFUSED;
    error->message.size = 0; /* pruned just now, so the key is free again */
    if (!jobs_check_capacity(jobs, record, error))
        return SUBMIT_REFUSED;

    view->live = make_job(task, submission);
    enum submit_status status = admit(view->live, submission, error);
    if (status == SUBMIT_REFUSED || status == SUBMIT_BLOCKED) {
        dependencies_unlink(view->live);
        job_free(view->live);
    } else if (!submission->is_run) {
        hasten_acknowledgement(view->live);
    }
    return status;
}
