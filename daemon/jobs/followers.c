#include "daemon/jobs/followers.h"

static _Thread_local size_t due;
static _Thread_local const struct task_config *due_config; /* the worker's runners keep it alive */

struct search {
    const struct attempt *leader;
    struct run_followers *followers;
};

/* A follower starts with no attempt of its own yet, so it must need nothing done first. */
static bool add_follower(struct executor_task *task, void *context) {
    const struct search *search = context;
    const struct task_config *config = search->leader->config;
    struct run_followers *followers = search->followers;
    const struct job *job = job_of(task);
    struct slice args = job_text(job, TEXT_ARGS);
    size_t size = args.size + RUN_FOLLOWER_OVERHEAD;
    if (followers->count == followers->most || size > followers->room ||
        job->task != search->leader->job->task || job->attempt_count || job->recovered ||
        job->stop_requested || job->texts_present & 1 << TEXT_INPUT ||
        job->checked_generation != config->config->generation ||
        attempt_gate(job, config) != GATE_OPEN)
        return false;
    followers->jobs[followers->count++] = (struct run_follower){job->id, args};
    followers->room -= size;
    return true;
}

void followers_find(void *context, struct run_followers *followers) {
    const struct attempt *leader = context;
    if (leader->config->idempotent)
        executor_borrow(add_follower, &(struct search){leader, followers});
}

void followers_keep(void *context, size_t count) {
    executor_give_back(count);
    due = count;
    due_config = ((const struct attempt *)context)->config;
}

const struct task_config *followers_take_next(void) {
    if (due == 0)
        return NULL;
    due--;
    return due_config;
}
