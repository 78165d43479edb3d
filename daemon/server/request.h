/* A request from its arrival to its reply, and the batch it may be part of. */
#pragma once

#include "daemon/server/connection.h"

/* A connection's later requests wait while its open ones weigh this much. Requests that end soon by
 * themselves have a weight; those that may wait for ever have none, and a limit on their number. */
enum {
    REQUEST_LOAD_LIMIT = 4096,
    WEIGHT_OF_SAVE = 1,
    WEIGHT_OF_QUERY = 1024
};

struct batch {
    struct buffer lines; /* its requests, one to a line */
    size_t served;
    struct buffer replies;
    int open; /* its open requests, and one while some are unserved */
};

struct request {
    struct connection *connection;
    struct batch *batch;
    int weight;
    /* Stops what it waits for and frees `state`, when its client has gone. Without this it is left
     * to end by itself. */
    void (*abandon)(struct request *request);
    void *state; /* the method's own, as are the flags */
    unsigned flags;
    struct job_watch watch;
    struct request *prev, *next;
    size_t reply_start, id_size; /* a notification has no id */
    char id[];
};

/* `id` is JSON, or absent for a notification. */
struct request *request_new(struct connection *connection, struct slice id);
void request_set_weight(struct request *request, int weight);

/* Write the result to the buffer in between. Ending a request frees it. */
struct buffer *request_begin_result(struct request *request);
void request_end(struct request *request);
/* The same, with bytes to follow the reply's line. */
void request_end_with_bytes(struct request *request, struct slice bytes);
void request_fail(struct request *request, const struct rpc_error *error);
/* Ends it with no reply. */
void request_drop(struct request *request);
void request_abandon_all(struct connection *connection);

/* `notify` may be called at once. Unless it is replaced, abandoning only ends the watch. */
void request_watch(struct request *request, struct job *job, unsigned events,
                   void (*notify)(struct job_watch *, const struct job *, enum job_event));
/* If the event is JOB_SET_ASIDE or JOB_NOT_SAVED, fails the request and returns true. */
bool request_fail_on_event(struct request *request, const struct job *job, enum job_event event);

static inline bool request_wants_reply(const struct request *request) {
    return request->id_size && connection_is_heard(request->connection);
}

static inline struct request *request_of(struct job_watch *watch) {
    return CONTAINER_OF(watch, struct request, watch);
}

/* An error with a null id, outside any batch. */
void request_write_unidentified(struct buffer *out, const struct rpc_error *error);
void request_fail_unidentified(struct connection *connection, const struct rpc_error *error);

/* The connection has served, or given up, all of its batch's requests. */
void batch_end_serving(struct connection *connection);
