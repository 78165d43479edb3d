#include "daemon/jobs/placement.h"

#include "daemon/jobs/dependencies.h"
#include "daemon/jobs/engine.h"
#include "daemon/jobs/pool_entry.h"
#include "daemon/jobs/state.h"
#include "daemon/jobs/table.h"
#include "proto/json_write.h"

#include <inttypes.h>

static bool has_free_slot(const struct task *task) {
    return !task->config->max_concurrent || task->slots_taken < task->config->max_concurrent;
}

enum job_hold placement_find_hold(const struct job *job) {
    const struct job_details *details = job->details;
    const struct task *task = job->task;
    if (task->jobs->stage != STOP_NOT_YET)
        return HOLD_RESTART;
    if (task->retired)
        return HOLD_TASK;
    if (details && details->unmet_count)
        return HOLD_DEPENDENCY;
    if (details && details->delayed_until) {
        if (details->delayed_until > clock_read(CLOCK_BOOTTIME))
            return HOLD_DELAY;
    } else if (details && details->progress.run_at > clock_wall()) {
        return HOLD_TIME_OF_DAY;
    }
    bool others_first = task->waiting_for_slot.count || task->jobs->lining_up;
    return task->config->max_concurrent && (others_first || !has_free_slot(task)) ? HOLD_SLOT
                                                                                  : HOLD_NONE;
}

static struct job_heap *heap_of(struct job *job) {
    switch (job->hold) {
    case HOLD_DELAY:
        return &jobs_of(job)->delays.jobs;
    case HOLD_TIME_OF_DAY:
        return &jobs_of(job)->times_of_day.jobs;
    case HOLD_SLOT:
        return &job->task->waiting_for_slot;
    case HOLD_ROOM:
        return &job->pool->waiting_for_room;
    default:
        return NULL;
    }
}

static void end_hold(struct job *job) {
    struct job_heap *heap = heap_of(job);
    if (heap)
        job_heap_remove(heap, job);
    job->hold = HOLD_NONE;
}

static void begin_hold(struct job *job, enum job_hold hold) {
    job->hold = hold;
    if (hold == HOLD_DELAY)
        schedule_add(&jobs_of(job)->delays, job, job->details->delayed_until);
    else if (hold == HOLD_TIME_OF_DAY)
        schedule_add(&jobs_of(job)->times_of_day, job, job->details->progress.run_at);
    else if (heap_of(job))
        job_heap_add(heap_of(job), job, -(int64_t)job->priority);
}

void placement_take_slot(struct job *job) {
    job->has_slot = true;
    job->task->slots_taken++;
}

static void give_up_slot(struct job *job) {
    job->task->slots_taken -= job->has_slot;
    job->has_slot = false;
}

void placement_fill_pool(struct pool *pool) {
    if (pool->jobs->lining_up || pool->retired)
        return;
    for (struct job *job; (job = job_heap_first(&pool->waiting_for_room));) {
        end_hold(job);
        enum executor_admission admission = pool_offer(pool, job, false);
        if (admission == EXECUTOR_REFUSED) {
            begin_hold(job, HOLD_ROOM);
            break;
        }
        pool_entered(job, admission);
    }
}

/* A job that was stored as queued stays so while it can, or a restart would rewrite every row. */
static void show_as_held(struct job *job) {
    if (job->hold == HOLD_NONE || jobs_of(job)->lining_up)
        return;
    job_move(job, job->hold == HOLD_RESTART && job->state == JOB_QUEUED ? JOB_QUEUED : JOB_WAITING);
    if (job_is_set_aside(job))
        job_notify(job, JOB_SET_ASIDE);
    else if (job->hold == HOLD_RESTART)
        saving_hurry(jobs_of(job));
}

static void line_up_for_room(struct job *job) {
    if (job->pool != job->task->pool)
        job_change_pool(job, job->task->pool);
    placement_take_slot(job);
    begin_hold(job, HOLD_ROOM);
    placement_fill_pool(job->pool);
}

static void fill_slots(struct task *task) {
    if (task->retired || task->jobs->stage != STOP_NOT_YET)
        return;
    for (struct job *job; (job = job_heap_first(&task->waiting_for_slot)) && has_free_slot(task);) {
        end_hold(job);
        line_up_for_room(job);
    }
}

void placement_advance(struct job *job) {
    end_hold(job);
    give_up_slot(job);
    table_weigh(job); /* a failed attempt adds to it */
    enum job_hold hold = placement_find_hold(job);
    if (hold == HOLD_NONE)
        line_up_for_room(job);
    else
        begin_hold(job, hold);
    show_as_held(job);
}

static void leave_pool(struct job *job) {
    jobs_of(job)->jobs_in_pools -= job->in_pool;
    job->in_pool = false;
    give_up_slot(job);
}

void placement_left_pool(struct job *job) {
    leave_pool(job);
    fill_slots(job->task);
}

bool placement_remove(struct job *job) {
    if (job->in_pool && !pool_take_back(job))
        return false;
    end_hold(job);
    placement_left_pool(job);
    return true;
}

void placement_delay(struct job *job, int64_t delay) {
    job_details(job)->delayed_until = clock_after(clock_read(CLOCK_BOOTTIME), delay);
    job->details->progress.run_at = clock_after(clock_wall(), delay);
}

/* A reload may have lowered max_concurrent below the number of its jobs in the pool. */
static void give_back_slots(struct jobs *jobs) {
    bool any = false;
    for (struct task *task = jobs->tasks; task; task = task->hh.next) {
        int most = task->retired ? 0 : task->config->max_concurrent;
        any |= task->over_limit = most && task->slots_taken > most && jobs->stage == STOP_NOT_YET;
    }
    for (struct job *job = any ? jobs->by_id : NULL; job; job = job->hh.next) {
        if (!job->task->over_limit || !job->has_slot || (job->in_pool && !pool_take_back(job)))
            continue;
        leave_pool(job);
        placement_advance(job);
    }
}

static bool hold_is_stale(const struct job *job) {
    if (job->hold == HOLD_NONE)
        return false;
    if (jobs_of(job)->stage != STOP_NOT_YET)
        return job->hold != HOLD_RESTART;
    return job->task->retired != (job->hold == HOLD_TASK) ||
           (job->hold == HOLD_ROOM && job->pool != job->task->pool);
}

void placement_review(struct jobs *jobs) {
    /* All line up before any starts, so priority decides, not the order of this walk. */
    jobs->lining_up = true;
    give_back_slots(jobs);
    for (struct job *job = jobs->by_id; job; job = job->hh.next)
        if (hold_is_stale(job))
            placement_advance(job);
    for (struct task *task = jobs->tasks; task; task = task->hh.next)
        fill_slots(task);
    jobs->lining_up = false;
    for (struct pool *pool = jobs->pools; pool; pool = pool->next) {
        placement_fill_pool(pool);
        pool_call_next_in_line(pool);
    }
    for (struct job *job = jobs->by_id; job; job = job->hh.next)
        show_as_held(job);
}

static void explain_dependencies(const struct job *job, struct buffer *out) {
    int64_t ids[5];
    int count = dependencies_list_unmet(job, ids, ARRAY_SIZE(ids));
    buffer_add_text(out, count > 1 ? "jobs" : "job");
    for (int i = 0; i < count; i++)
        buffer_printf(out, "%s %" PRId64, i ? "," : "", ids[i]);
    if (job->details->unmet_count > count)
        buffer_printf(out, " and %d more", job->details->unmet_count - count);
    buffer_add_text(out, " to succeed");
}

static void explain_time(const struct job *job, struct buffer *out) {
    AUTO_BUFFER struct buffer quoted = {0};
    json_write_time(&quoted, job->details->progress.run_at);
    buffer_printf(out, "%s %.*s",
                  job->details->lacks_resources
                      ? "free descriptors, processes or memory; the next try is at"
                  : job->attempt_count ? "its retry time,"
                                       : "its start time,",
                  (int)quoted.size - 2, quoted.data + 1);
}

void placement_explain(const struct job *job, struct buffer *out) {
    const char *pool = job->pool->name, *task = job->task->name;
    const char *storage_failure = jobs_of(job)->saving.failure;
    switch (job->hold) {
    case HOLD_TASK:
        buffer_printf(out, "task '%s', which is no longer in the config", task);
        break;
    case HOLD_DEPENDENCY:
        explain_dependencies(job, out);
        break;
    case HOLD_DELAY:
    case HOLD_TIME_OF_DAY:
        explain_time(job, out);
        break;
    case HOLD_SLOT:
        buffer_printf(out, "another job of task '%s' to end (max_concurrent is %d)", task,
                      job->task->config->max_concurrent);
        break;
    case HOLD_ROOM:
        buffer_printf(out, "room in pool '%s', which is %s", pool,
                      job->pool->paused ? "paused" : "full");
        break;
    case HOLD_RESTART:
        buffer_add_text(out, "the daemon's next start");
        break;
    default:
        if (job->state == JOB_QUEUED)
            buffer_printf(out,
                          job->pool->paused ? "pool '%s', which is paused, to be resumed"
                                            : "a free worker in pool '%s'",
                          pool);
        else if (storage_failure && (job->dirty || job->saving))
            buffer_add_text(out, "the store, which cannot be written");
    }
}
