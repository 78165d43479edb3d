#include "daemon/jobs/tasks.h"

#include "daemon/jobs/engine.h"

struct task *tasks_find(struct jobs *jobs, const char *name) {
    struct task *task;
    HASH_FIND_STR(jobs->tasks, name, task);
    return task;
}

const struct task_config *jobs_task_config(struct jobs *jobs, const char *name) {
    struct task *task = tasks_find(jobs, name);
    return task && !task->retired ? task->config : NULL;
}

struct task *tasks_named(struct jobs *jobs, const char *name) {
    struct task *task = tasks_find(jobs, name);
    if (!task) {
        task = xmalloc(sizeof *task);
        *task = (struct task){.jobs = jobs, .name = xstrdup(name), .retired = true};
        HASH_ADD_KEYPTR(hh, jobs->tasks, task->name, strlen(name), task);
    }
    return task;
}

static void define_task(struct jobs *jobs, const struct task_config *config) {
    struct task *task = tasks_named(jobs, config->name);
    const struct task_config *old = task->config;
    config_ref(config->config);
    pthread_mutex_lock(&jobs->config_lock);
    task->config = config;
    pthread_mutex_unlock(&jobs->config_lock);
    if (old)
        config_unref(old->config);
    task->retired = false;
    task->pool = jobs_find_pool(jobs, config->pool->name);
}

void tasks_apply_config(struct jobs *jobs) {
    for (struct task *task = jobs->tasks; task; task = task->hh.next)
        task->retired = true;
    for (size_t i = 0; i < jobs->config->task_count; i++)
        define_task(jobs, &jobs->config->tasks[i]);
}

void tasks_free(struct jobs *jobs) {
    struct task *task = jobs->tasks;
    HASH_CLEAR(hh, jobs->tasks);
    for (struct task *next; task; task = next) {
        next = task->hh.next;
        if (task->config)
            config_unref(task->config->config);
        counters_free(&task->counters);
        free(task->waiting_for_slot.entries);
        free(task->name);
        free(task);
    }
}
