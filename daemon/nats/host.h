/* This host: its name among the others, and its daemon's copies of the queue's jobs. Any thread may
 * call. The caller owns the JSON that it gets. */
#pragma once

#include "daemon/nats/records.h"
#include "proto/jobpool_client.h"

/* Filled in before the first job is taken. */
extern struct host {
    const char *name;
    const char *socket; /* or NULL */
    int64_t lost_after;
} this_host;

/* The same for as long as the daemon at the other end of `socket` keeps its machine and path. */
char *host_default_name(int socket);
/* `what` is "take" or "cancel". */
json_t *host_request(const char *what, const struct job_name *job);
/* Asks the host of that name to do something. False if it declines or does not answer. Takes over
 * `request`. */
bool host_ask(const char *name, json_t *request);

/* A connection to the daemon, made when needed. A zeroed one is ready for use. */
struct local {
    jobpool *client;
    struct jobpool_error error;
    json_t *error_data; /* of the last refusal; valid until the next call */
};

#define AUTO_LOCAL __attribute__((cleanup(local_close)))

void local_close(struct local *local);
/* Takes over `params`. Returns NULL and fills in `error` on failure. */
json_t *local_call(struct local *local, const char *method, json_t *params);
bool local_failed_with(const struct local *local, const char *reason);
/* Whether the last call failed for want of a connection. */
bool local_is_lost(const struct local *local);

/* The `task` and `key` that name the daemon's copy of a job. */
json_t *host_copy_name(const struct job_name *job);
/* Whether the job has an outcome, or belongs to another host. */
bool host_is_superseded(const struct job_name *job);
/* False if there is no copy, or no daemon. */
bool host_cancel_copy(struct local *local, const struct job_name *job);
/* Cancels the unfinished copies of superseded jobs. False if the daemon was lost meanwhile. */
bool host_cancel_superseded(void);
