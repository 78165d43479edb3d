/* A worker takes a run of tasks off the queue ahead of time, and may put the rest of it back. */
#include "daemon/executor/internal.h"

#include "daemon/base/alloc.h"

static struct worker *current_worker(void) {
    return CONTAINER_OF(executor_thread_current(), struct worker, thread);
}

/* The worker's fair share, so that the others do not go short; but a few are not worth sharing. */
static size_t most_to_borrow(const struct executor *pool) {
    if (pool->paused || run_state(pool) >= EXECUTOR_STOP ||
        worker_count(pool) > pool->settings.max_size)
        return 0;
    return MIN(MAX(pool->queue.size / worker_count(pool), EXECUTOR_MOST_BORROWED / 2),
               EXECUTOR_MOST_BORROWED);
}

size_t executor_borrow(executor_task_filter *wanted, void *context) {
    struct worker *worker = current_worker();
    struct executor *pool = worker->pool;
    struct task_run *run = &worker->borrowed;
    if (worker->borrowed_started < run->count)
        return 0;
    lock_acquire(&pool->main_lock);
    task_queue_take_run(&pool->queue, wanted, context, most_to_borrow(pool), run);
    pool->borrowed_count += run->count;
    worker->borrowed_started = 0;
    lock_release(&pool->main_lock);
    return run->count;
}

void put_back_borrowed(struct worker *worker, size_t keep) {
    struct task_run *run = &worker->borrowed;
    size_t first = worker->borrowed_started + keep;
    if (first >= run->count)
        return;
    worker->pool->borrowed_count -= run->count - first;
    task_queue_put_back(&worker->pool->queue, run, first);
}

void executor_give_back(size_t keep) {
    struct worker *worker = current_worker();
    if (worker->borrowed_started + keep >= worker->borrowed.count)
        return;
    lock_acquire(&worker->pool->main_lock);
    put_back_borrowed(worker, keep);
    /* While the queue looked empty, other workers may have left or not been started. */
    if (run_state(worker->pool) < EXECUTOR_STOP)
        add_owed_workers(worker->pool);
    unlock_and_signal(worker->pool);
}
