/* The loop's side of an attempt: it records the start, lets the worker go on once the disk allows,
 * and passes the end to outcome.c. */
#pragma once

#include "daemon/jobs/job.h"

void progress_collect(struct jobs *jobs);
void progress_open_gates(struct jobs *jobs);
void progress_job_saved(struct job *job);
/* For a job that a worker has, or is about to start. */
void progress_request_stop(struct job *job);
/* The executor dropped or returned a queued job, on the loop's thread. */
void progress_job_handed_back(struct job *job, enum executor_release why);

/* Stops the attempts that wait at their gate, or with `running_too` all of them. */
void progress_stop_attempts(struct jobs *jobs, bool running_too);
/* Reports the in_process plugins that ignore shutdown_now as interrupted; the exit ends them. */
void progress_abandon_hung_plugins(struct jobs *jobs);
