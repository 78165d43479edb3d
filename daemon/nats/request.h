/* A job's message: the params of `submit`, as far as they can be honoured across hosts. */
#pragma once

#include "daemon/nats/records.h"

/* Drops the members that say nothing, and refuses what no host could honour, with the cause in
 * `error`. The task's arguments are left to the daemon that gets the job. */
bool request_check(json_t *request, const char *task, struct buffer *error);
/* The wall-clock time before which a checked request must not start. */
int64_t request_due(const json_t *request, int64_t submitted);
/* The params that hand a checked request to a daemon, but for `task` and `key`. */
json_t *request_local_params(const json_t *request);
