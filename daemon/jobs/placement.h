/* Where an accepted job waits until its pool takes it. No waiting job holds a worker. */
#pragma once

#include "daemon/jobs/pools.h"

/* The first thing that keeps the job from its pool, room apart. */
enum job_hold placement_find_hold(const struct job *job);
/* Moves the job on, to what it must wait for next or into its pool. */
void placement_advance(struct job *job);
/* Takes the job out of wherever it waits. False if a worker has it. */
bool placement_remove(struct job *job);
/* The job has come out of its pool: another may have its max_concurrent slot. */
void placement_left_pool(struct job *job);
void placement_take_slot(struct job *job);
void placement_delay(struct job *job, int64_t delay);

void placement_fill_pool(struct pool *pool);
/* After recovery, a reload or the start of a stop: looks again at every job outside a pool. */
void placement_review(struct jobs *jobs);

/* In plain words, why the job has not started. Appends nothing if it has. */
void placement_explain(const struct job *job, struct buffer *out);
