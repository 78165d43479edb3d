/* Which queued jobs may go to a plugin host along with a worker's own; see runner/burst.h. These
 * are for that worker's thread. */
#pragma once

#include "daemon/jobs/attempt.h"

/* For a run_request whose context is the attempt. */
void followers_find(void *context, struct run_followers *followers);
void followers_keep(void *context, size_t count);

/* If the worker's next job has begun as a follower, the definition that it began under. */
const struct task_config *followers_take_next(void);
