/* Reading a job as the daemon describes it. */
#pragma once

#include "daemon/cli/text.h"

bool job_has_ended(const json_t *job);
bool job_succeeded(const json_t *job);
/* Whether a submit's key met a job that a full pool discarded earlier. The user was told that it is
 * safe to send again, and only a `retry` makes that run it. */
bool job_needs_revival(const json_t *job);
/* For a job that has not ended, that of a wait that timed out. */
int job_exit_status(const json_t *job);
enum style job_style(const json_t *job);
/* The time from its start to its end, or to now. -1 if it is not running and has not run. */
int64_t job_run_time(const json_t *job);
/* Why it failed or has not started; "" if neither. */
const char *job_reason(const json_t *job);
/* Appends the message of a failure or an error-log line, and the last line of its stderr. */
void job_add_failure(struct buffer *out, const json_t *failure);
/* Appends, for example, "job 7 failed: exited with status 3". */
void job_add_outcome(struct buffer *out, const json_t *job);
/* That sentence, on stderr. */
void job_warn_outcome(const json_t *job);
/* {"id": id} */
json_t *job_params(int64_t id);
