#include "daemon/jobs/pool_entry.h"

#include "daemon/jobs/attempt.h"
#include "daemon/jobs/engine.h"
#include "daemon/jobs/state.h"

#include <utlist.h>

enum executor_admission pool_offer(struct pool *pool, struct job *job, bool apply_policy) {
    if (!pool->wakeups_held)
        executor_hold_wakeups(pool->executor);
    pool->wakeups_held = true;
    job->as_task.ops = &attempt_ops;
    job->queued_at = clock_monotonic();
    job->ticket = 0;
    return apply_policy
               ? executor_execute_at(pool->executor, &job->as_task, job->priority, &job->ticket)
               : executor_try_execute(pool->executor, &job->as_task, job->priority, &job->ticket);
}

void pool_entered(struct job *job, enum executor_admission admission) {
    static const enum job_admission stored_as[] = {
        [EXECUTOR_BY_CORE_WORKER] = ADMITTED_BY_CORE_WORKER,
        [EXECUTOR_BY_QUEUE] = ADMITTED_BY_QUEUE,
        [EXECUTOR_BY_EXTRA_WORKER] = ADMITTED_BY_EXTRA_WORKER,
        [EXECUTOR_BY_CALLER] = ADMITTED_BY_CALLER,
    };
    job->admitted_by = stored_as[admission];
    job->in_pool = true;
    jobs_of(job)->jobs_in_pools++;
    lookout_expect(&jobs_of(job)->lookout, LOOKOUT_JOB, job->queued_at, job->task->usual_run_time);
    job_move(job, JOB_QUEUED);
}

bool pool_take_back(struct job *job) {
    return job->state == JOB_QUEUED && job->admitted_by == ADMITTED_BY_QUEUE &&
           job->pool->executor &&
           executor_remove_ticket(job->pool->executor, &job->as_task, job->priority, job->ticket);
}

void pool_release_wakeups(struct pool *pool) {
    if (pool->wakeups_held)
        executor_release_wakeups(pool->executor);
    pool->wakeups_held = false;
}

void pools_release_wakeups(struct jobs *jobs) {
    for (struct pool *pool = jobs->pools; pool; pool = pool->next)
        pool_release_wakeups(pool);
}

void pool_join_line(struct pool *pool, struct room_ticket *ticket) {
    if (ticket->pool == pool)
        return;
    room_ticket_leave(ticket);
    ticket->pool = pool;
    DL_APPEND(pool->line, ticket);
}

void pool_call_next_in_line(struct pool *pool) {
    if (pool->line)
        pool->line->try_again(pool->line);
}

void room_ticket_leave(struct room_ticket *ticket) {
    struct pool *pool = ticket->pool;
    if (!pool)
        return;
    ticket->pool = NULL;
    DL_DELETE(pool->line, ticket);
    pool_call_next_in_line(pool);
}
