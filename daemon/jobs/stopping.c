#include "daemon/jobs/stopping.h"

#include "daemon/base/log.h"
#include "daemon/jobs/engine.h"
#include "daemon/jobs/failure.h"
#include "daemon/jobs/placement.h"
#include "daemon/jobs/progress.h"

#include <stdio.h>
#include <sys/param.h>

/* Done again on every turn, as a worker may give borrowed jobs back to a queue at any time. */
static void empty_queues(struct jobs *jobs) {
    for (struct pool *pool = jobs->pools; pool; pool = pool->next)
        if (pool->executor && (pool->paused || jobs->stage != STOP_DRAINING))
            executor_drain_queue(pool->executor);
}

void jobs_shutdown(struct jobs *jobs, void (*stopped)(void *context, bool all_saved),
                   void *context) {
    jobs->stage = STOP_DRAINING;
    jobs->last_commit_before_stop = jobs->saving.last_tried;
    jobs->stopped = stopped;
    jobs->stopped_context = context;
    placement_review(jobs);
    for (struct pool *pool = jobs->pools; pool; pool = pool->next)
        if (pool->executor)
            executor_shutdown(pool->executor);
}

void jobs_end_drain(struct jobs *jobs) {
    jobs->stage = MAX(jobs->stage, STOP_FINISHING);
}

static void on_grace_over(uv_timer_t *timer) {
    progress_abandon_hung_plugins(timer->data);
}

void jobs_shutdown_now(struct jobs *jobs) {
    if (jobs->stage == STOP_NOW)
        return;
    jobs->stage = STOP_NOW;
    for (struct pool *pool = jobs->pools; pool; pool = pool->next)
        if (pool->executor)
            executor_shutdown_now(pool->executor);
    progress_stop_attempts(jobs, true);
    int64_t grace = 0;
    for (const struct task *task = jobs->tasks; task; task = task->hh.next)
        if (task->config && task->config->in_process)
            grace = MAX(grace, task->config->kill_grace);
    timer_start(&jobs->abandon_timer, on_grace_over, grace);
}

bool jobs_are_stopping(const struct jobs *jobs) {
    return jobs->stage != STOP_NOT_YET;
}

void jobs_write_returned(const struct jobs *jobs, struct buffer *out) {
    buffer_add_char(out, '[');
    buffer_add(out, jobs->returned.data, jobs->returned.size);
    buffer_add_char(out, ']');
}

static bool work_is_over(const struct jobs *jobs) {
    if (jobs->jobs_in_pools > jobs->abandoned_attempts)
        return false;
    for (const struct pool *pool = jobs->pools; pool; pool = pool->next)
        if (pool->executor && !pool->terminated && !jobs->abandoned_attempts)
            return false;
    return true;
}

void stopping_advance(struct jobs *jobs) {
    struct saving *saving = &jobs->saving;
    if (!jobs->stopped)
        return;
    /* No start can be recorded, so there is nothing to wait for but the running jobs. */
    if (saving->failure && saving->last_tried > jobs->last_commit_before_stop) {
        jobs_end_drain(jobs);
        progress_stop_attempts(jobs, false);
    }
    empty_queues(jobs);
    if (!work_is_over(jobs) || saving->last_begun != saving->last_tried)
        return;
    if (!saving->closing) {
        failure_sum_up_rejections(jobs);
        saving->closing = saving->hurried = true;
        return;
    }
    bool all_saved = !saving_holds_outcomes(saving);
    if (saving->failure ? !all_saved && jobs->stage != STOP_NOW : !saving_is_idle(saving))
        return;
    if (!all_saved)
        log_error("the store could not be written, so the next start reports the last jobs as "
                  "interrupted");
    fputs(buffer_text(&saving->error_lines), stderr);
    void (*stopped)(void *, bool) = jobs->stopped;
    jobs->stopped = NULL;
    stopped(jobs->stopped_context, all_saved);
}
