/* A queue is two streams: NAME-jobs, a work queue with a consumer for each task, whose sequence
 * numbers are the job ids, and NAME-records (records.h). Any thread may call. */
#pragma once

#include "daemon/nats/link.h"

/* 0 leaves an existing stream's value alone, and gives a new one the default. */
struct queue_settings {
    int64_t replicas, max_jobs, max_bytes, keep;
};

/* Set once, before anything else here is called. */
extern const char *queue_name;

/* "NAME.<kind>.<token>", where the token is `text` with each byte that a subject or a consumer's
 * name cannot hold written as =XX. The caller frees these. */
char *queue_subject(const char *kind, const char *text);
char *queue_token(const char *text);
char *queue_untoken(const char *token);

/* Creates the streams, or checks that they keep our promises and applies the settings. Returns a
 * cli_status; STATUS_NO_DAEMON means that trying again may help. */
int queue_bind(const struct queue_settings *settings, struct buffer *error);
/* As of the last queue_bind: for how long records are kept, or FOREVER. */
int64_t queue_keep(void);
/* Whether the last queue_bind found a cluster that keeps only one copy. */
bool queue_lacks_replicas(void);

/* A stored message of "jobs" or "records" as the API shows it, or NULL. Takes over `selector`. */
json_t *queue_read(const char *stream, json_t *selector);
void queue_delete(const char *stream, int64_t sequence);

/* The stream's answer: the job's id as "seq", or an error. One thread at a time may call. */
json_t *queue_add(const char *task, struct slice request);
/* The task of a job that is still in the queue, or NULL. The caller frees it. */
char *queue_find(int64_t id, int64_t *submitted);
/* For each task with jobs in the queue, their number. */
json_t *queue_count_jobs(void);

/* Creates or updates the task's consumer. `definition` is from the daemon's `tasks`. */
bool queue_serve(const char *task, const json_t *definition, int64_t ack_wait,
                 struct buffer *error);
/* Every task that was ever served, with just its list params, in the form of `tasks`. */
json_t *queue_list_tasks(void);
/* Whether any host has ever served the task. */
bool queue_knows(const char *task);
/* Asks for one job. It, or an empty message once `expiry` has passed, goes to `inbox`. */
void queue_pull(const char *task, const char *inbox, int64_t expiry);
