/* Calls with a result: submit, invoke_all and invoke_any. A call's failure stays in its future, and
 * the pool's hooks see OK. Any thread may use a future until its owner frees it. */
#pragma once

#include "daemon/executor/executor.h"

struct executor_future;

struct executor_call {
    /* Returns whether it succeeded. *result is its value or its error, and is never freed. */
    bool (*function)(void *argument, void **result);
    void *argument;
    /* Called once the future is freed and the pool is done with it, which after a cancel can be
     * later. May be NULL. */
    void (*dispose)(void *argument);
};

enum executor_future_state {
    EXECUTOR_FUTURE_PENDING,
    EXECUTOR_FUTURE_SUCCEEDED,
    EXECUTOR_FUTURE_FAILED,
    EXECUTOR_FUTURE_CANCELLED, /* also when the pool dropped or returned it */
    EXECUTOR_FUTURE_REJECTED,
};

/* Always gives a future; if the pool refused the call, that is its state. */
struct executor_future *executor_submit(struct executor *pool, struct executor_call call);
/* Does not cancel the call. */
void executor_future_free(struct executor_future *future);

enum executor_future_state executor_future_state(struct executor_future *future);
/* Waits for the end, and returns the state, -ETIMEDOUT or -EINTR. `result` may be NULL. */
int executor_future_get(struct executor_future *future, int64_t timeout, void **result);
/* False if it has ended already. A running call goes on until it returns. */
bool executor_future_cancel(struct executor_future *future, bool interrupt);
/* Takes cancelled futures out of the queue, where they would hold a place until their turn. */
void executor_purge(struct executor *pool);

/* Fills `futures`, and returns 0 once all have ended. On -ETIMEDOUT, -EINTR or a rejection (-EBUSY)
 * the rest are cancelled. The caller frees the futures in every case. */
int executor_invoke_all(struct executor *pool, const struct executor_call *calls, size_t count,
                        int64_t timeout, struct executor_future **futures);
/* Returns 0 and the future of the first call to succeed, or -ENOENT if none did, or an error as
 * above. The other calls are cancelled and freed. */
int executor_invoke_any(struct executor *pool, const struct executor_call *calls, size_t count,
                        int64_t timeout, struct executor_future **winner);
