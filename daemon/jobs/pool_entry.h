/* How a job gets into a pool and back out, and the line of submitters at a full one. */
#pragma once

#include "daemon/jobs/pools.h"

/* Offers the job to `pool`, which for a caller-run job is not its own. Moves it to JOB_QUEUED only
 * through pool_entered, so a new job can still be refused without a trace. */
enum executor_admission pool_offer(struct pool *pool, struct job *job, bool apply_policy);
void pool_entered(struct job *job, enum executor_admission admission);
/* False if a worker has the job already. */
bool pool_take_back(struct job *job);
/* An offer wakes no worker until these, so that a turn of the loop wakes each once. */
void pool_release_wakeups(struct pool *pool);
void pools_release_wakeups(struct jobs *jobs);

void pool_join_line(struct pool *pool, struct room_ticket *ticket);
void pool_call_next_in_line(struct pool *pool);
