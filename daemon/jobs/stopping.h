/* The three stages of a stop, and the last commit. */
#pragma once

#include "daemon/jobs/jobs.h"

/* Each turn of the loop: moves a stop that has begun towards its end. */
void stopping_advance(struct jobs *jobs);
