/* A finished local job as the record that its submitter reads. Any thread may call. */
#pragma once

#include "daemon/nats/host.h"

/* With as much of the output as fits in one message. NULL if the daemon is lost meanwhile. */
json_t *outcome_of_copy(struct local *local, const struct job_name *job, const json_t *copy);
