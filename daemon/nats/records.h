/* What the hosts agree on: who has claimed a job, how it ended, and which job a key belongs to.
 *
 * Each record has a subject of its own and is written only if that is empty. No record is ever
 * updated: on a cluster, nats-server 2.9 checks "the subject is empty" in the order of its log, but
 * any other expected sequence only before proposing, which two writers can both pass.
 *
 * Any thread may call. The caller owns the JSON that it gets. */
#pragma once

#include "daemon/nats/link.h"

/* A job of the queue. The time tells it from an earlier job whose id a server forgot. */
struct job_name {
    int64_t id, submitted;
    const char *task;
};

/* The record of that kind ("claim" or "outcome"), or NULL. `sequence` may be NULL. */
json_t *records_read(const char *kind, int64_t id, int64_t *sequence);
/* Returns the record's sequence, or 0 if another was there first. */
int64_t records_create(const char *kind, int64_t id, const json_t *record);

/* The fields that every record of the job starts with. */
json_t *records_describe(const struct job_name *job);
/* False for NULL. */
bool records_is_about(const json_t *record, const struct job_name *job);
/* An outcome that no daemon gave. Without a `failure_kind`, there is no failure in it. */
json_t *records_verdict(const struct job_name *job, const char *state, const char *failure_kind,
                        const char *message);

/* The first request that used this one's key, as its `id`, `args` and `stdin`. If there is none,
 * this one becomes the first under `id`; or, if that is 0, NULL is returned. */
json_t *records_settle_key(const char *task, const json_t *request, int64_t id);
