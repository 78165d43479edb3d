/* The pool as a whole: making it, starting workers ahead of need, pausing and shutting down. */
#include "daemon/executor/internal.h"

#include "daemon/base/alloc.h"
#include "daemon/base/clock.h"

#include <errno.h>

int executor_new(const struct executor_settings *settings, const struct executor_hooks *hooks,
                 struct executor **pool) {
    if (executor_check_settings(settings))
        return -EINVAL;
    struct executor *made = xcalloc(1, sizeof *made);
    task_queue_init(&made->queue);
    task_queue_init(&made->promised);
    made->settings.thread_name_prefix = xstrdup("pool-");
    if (hooks)
        made->hooks = *hooks;
    *pool = made;
    return executor_configure(made, settings);
}

static void return_stranded_tasks(struct executor *pool) {
    lock_acquire(&pool->main_lock);
    if (pool->paused || worker_count(pool) == 0)
        unlock_and_return_tasks(pool, NULL);
    else
        lock_release(&pool->main_lock);
}

void executor_free(struct executor *pool) {
    if (!pool)
        return;
    executor_shutdown(pool);
    /* Repeated, because the last worker may yet die and find no replacement. */
    do
        return_stranded_tasks(pool);
    while (!executor_await_termination(pool, SECOND));

    /* The thread that terminated the pool may not have released the lock yet. */
    lock_acquire(&pool->main_lock);
    lock_release(&pool->main_lock);
    if (pool->has_exited_thread)
        pthread_join(pool->exited_thread, NULL);
    task_queue_destroy(&pool->queue);
    task_queue_destroy(&pool->promised);
    free((char *)pool->settings.thread_name_prefix);
    free(pool);
}

bool executor_prestart_core_thread(struct executor *pool) {
    lock_acquire(&pool->main_lock);
    bool started = add_worker(pool, NULL, pool->settings.core_size);
    unlock_and_signal(pool);
    return started;
}

int executor_prestart_all_core_threads(struct executor *pool) {
    int started = 0;
    lock_acquire(&pool->main_lock);
    while (add_worker(pool, NULL, pool->settings.core_size))
        started++;
    unlock_and_signal(pool);
    return started;
}

void executor_replenish(struct executor *pool) {
    lock_acquire(&pool->main_lock);
    add_owed_workers(pool);
    unlock_and_signal(pool);
}

void executor_pause(struct executor *pool) {
    lock_acquire(&pool->main_lock);
    pool->paused = true;
    lock_release(&pool->main_lock);
}

void executor_resume(struct executor *pool) {
    lock_acquire(&pool->main_lock);
    pool->paused = false;
    add_owed_workers(pool);
    unlock_and_signal(pool);
}

void executor_shutdown(struct executor *pool) {
    lock_acquire(&pool->main_lock);
    advance_run_state(pool, EXECUTOR_SHUTDOWN);
    interrupt_idle_workers(pool);
    add_owed_workers(pool);
    unlock_and_signal(pool);
}

static void interrupt_workers(struct executor *pool) {
    struct worker *worker;
    LIST_FOREACH (worker, &pool->workers, link)
        executor_thread_interrupt(&worker->thread);
}

void executor_shutdown_now(struct executor *pool) {
    lock_acquire(&pool->main_lock);
    advance_run_state(pool, EXECUTOR_STOP);
    interrupt_workers(pool);
    unlock_and_return_tasks(pool, NULL);
}

bool executor_await_termination(struct executor *pool, int64_t timeout) {
    int64_t deadline = clock_after(clock_monotonic(), timeout);
    for (;;) {
        unsigned ctl = pool->ctl;
        if (run_state_of(ctl) == EXECUTOR_TERMINATED)
            return true;
        if (clock_monotonic() >= deadline)
            return false;
        futex_wait(&pool->ctl, ctl, deadline);
    }
}

bool executor_is_shutdown(struct executor *pool) {
    return run_state(pool) >= EXECUTOR_SHUTDOWN;
}

bool executor_is_terminating(struct executor *pool) {
    enum executor_state state = run_state(pool);
    return state >= EXECUTOR_SHUTDOWN && state < EXECUTOR_TERMINATED;
}

bool executor_is_terminated(struct executor *pool) {
    return run_state(pool) == EXECUTOR_TERMINATED;
}
