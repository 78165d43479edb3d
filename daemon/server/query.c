#include "daemon/server/query.h"

#include "daemon/base/clock.h"

#include <utlist.h>

static enum executor_outcome run(struct executor_task *task) {
    struct query_slot *slot = CONTAINER_OF(task, struct query_slot, task);
    if (slot->query->needs_reader && !slot->reader)
        slot->reader = reader_open(slot->owner->state_dir);
    slot->query->run(slot->query, slot->reader);
    /* It may have failed to open for lack of descriptors. */
    if (slot->reader && reader_failure(slot->reader)) {
        reader_close(slot->reader);
        slot->reader = NULL;
    }
    return EXECUTOR_OK;
}

static void release(struct executor_task *task, enum executor_release why) {
    (void)why;
    struct query_slot *slot = CONTAINER_OF(task, struct query_slot, task);
    slot->done = true;
    uv_async_send(&slot->owner->wakeup);
}

void queries_init(struct queries *queries, uv_loop_t *loop, const char *state_dir) {
    static const struct executor_task_ops ops = {.run = run, .release = release};
    queries->state_dir = xstrdup(state_dir);
    uv_async_init(loop, &queries->wakeup, NULL);
    for (int i = 0; i < QUERY_THREADS; i++)
        queries->slots[i] = (struct query_slot){.task.ops = &ops, .owner = queries};
    executor_new(&(struct executor_settings){.max_size = QUERY_THREADS,
                                             .keep_alive = 2 * SECOND,
                                             .thread_name_prefix = "query-"},
                 NULL, &queries->executor);
}

static void start_next(struct queries *queries, struct query_slot *slot) {
    struct query *query = queries->waiting;
    while (query && query->commit > queries->last_commit)
        query = query->next;
    if (!query)
        return;
    DL_DELETE(queries->waiting, query);
    slot->query = query;
    /* With no thread to be had, a slow answer is better than none. */
    if (!queries->executor ||
        executor_try_execute(queries->executor, &slot->task, 0, NULL) == EXECUTOR_REFUSED) {
        run(&slot->task);
        release(&slot->task, EXECUTOR_COMPLETED);
    }
}

void queries_advance(struct queries *queries) {
    for (int i = 0; i < QUERY_THREADS; i++) {
        struct query_slot *slot = &queries->slots[i];
        if (slot->query && atomic_exchange(&slot->done, false)) {
            slot->query->finish(slot->query);
            slot->query = NULL;
        }
    }
    for (int i = 0; i < QUERY_THREADS && queries->waiting; i++)
        if (!queries->slots[i].query)
            start_next(queries, &queries->slots[i]);
}

void query_start(struct queries *queries, struct query *query) {
    query->request->abandon = NULL;
    request_set_weight(query->request, WEIGHT_OF_QUERY);
    DL_APPEND(queries->waiting, query);
}

void query_start_when_logged(struct queries *queries, struct query *query) {
    request_set_weight(query->request, 0);
    connection_wake(query->request->connection);
    DL_APPEND(queries->following, query);
}

void query_take_back(struct queries *queries, struct query *query) {
    DL_DELETE(queries->following, query);
}

void queries_committed(struct queries *queries, uint64_t commit, bool logged) {
    queries->last_commit = commit;
    queries->log_version += logged;
    for (struct query *query; logged && (query = queries->following);) {
        query_take_back(queries, query);
        query_start(queries, query);
    }
}

bool queries_are_idle(const struct queries *queries) {
    for (int i = 0; i < QUERY_THREADS; i++)
        if (queries->slots[i].query)
            return false;
    return !queries->waiting;
}

void queries_stop(struct queries *queries) {
    executor_free(queries->executor);
    queries->executor = NULL;
    queries->last_commit = UINT64_MAX;
    while (!queries_are_idle(queries))
        queries_advance(queries);
    for (int i = 0; i < QUERY_THREADS; i++)
        reader_close(queries->slots[i].reader);
    free(queries->state_dir);
}
