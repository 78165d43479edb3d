/* Brings the store's unfinished jobs back at start-up. */
#pragma once

#include "daemon/jobs/jobs.h"

/* Lines the jobs up; none starts before placement_review. */
bool recovery_load(struct jobs *jobs, bool stopped_cleanly, struct buffer *error);
