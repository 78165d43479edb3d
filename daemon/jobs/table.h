/* The jobs in memory, by id and by key. */
#pragma once

#include "daemon/jobs/job.h"

void table_add(struct job *job);
/* Brings its share of max_queued_bytes up to date. */
void table_weigh(struct job *job);
/* Frees the job if it is over, stored, and out of every other thread's hands. */
void table_release(struct job *job);
void table_return_memory(struct jobs *jobs);
void table_free(struct jobs *jobs);

/* The job with the record's task, user and key, in memory or stored; or 0. */
int64_t table_find_key(struct jobs *jobs, const struct job_record *record);
/* Puts a stored job back in memory, not yet shown or placed. */
struct job *table_restore(struct jobs *jobs, const struct job_record *record);
/* If the reader has failed, fills `error` and returns false. */
bool table_check_reader(struct jobs *jobs, struct rpc_error *error);
