/* Reads that may take a while (lists, output files, the error log), done off the loop thread. */
#pragma once

#include "daemon/executor/executor.h"
#include "daemon/server/request.h"

enum {
    QUERY_THREADS = 3
};

/* Embed this in what the query needs. */
struct query {
    struct request *request;
    void (*run)(struct query *query, struct reader *reader); /* on another thread */
    void (*finish)(struct query *query);                     /* back on the loop */
    bool needs_reader;
    uint64_t commit; /* it starts once this commit has been tried */
    struct query *prev, *next;
};

struct queries {
    struct executor *executor;
    char *state_dir;
    uv_async_t wakeup;
    struct query *waiting, *following;
    uint64_t last_commit, log_version;
    struct query_slot {
        struct executor_task task;
        struct queries *owner;
        struct query *query;
        struct reader *reader;
        atomic_bool done;
    } slots[QUERY_THREADS];
};

void queries_init(struct queries *queries, uv_loop_t *loop, const char *state_dir);
/* Each turn: finishes what is done, and starts what can start. */
void queries_advance(struct queries *queries);
void queries_committed(struct queries *queries, uint64_t commit, bool logged);
bool queries_are_idle(const struct queries *queries);
/* Finishes every query, and lets go of the threads and the store. */
void queries_stop(struct queries *queries);

void query_start(struct queries *queries, struct query *query);
/* Starts it when the error log next grows. Until then it can be taken back. */
void query_start_when_logged(struct queries *queries, struct query *query);
void query_take_back(struct queries *queries, struct query *query);
