/* What an attempt does to its job: success, a retry, or the end. */
#pragma once

#include "daemon/jobs/attempt.h"

enum failure_cause {
    FAILURE_OF_THE_JOB,
    FAILURE_BY_STOP,
    FAILURE_BY_CRASH, /* of the daemon */
};

void outcome_begin_attempt(struct job *job, const struct attempt *attempt);
void outcome_end_attempt(struct job *job, struct attempt *attempt);
/* `config` is the definition that the attempt ran under; NULL if that is unknown. */
void outcome_fail_attempt(struct job *job, const struct task_config *config,
                          const struct failure *failure, enum failure_cause cause);
/* Logs an in_process plugin's timeout while it still runs. However it then ends, that is its
 * failure. */
void outcome_report_overrun(struct job *job, const struct attempt *attempt);
/* Adds to file_bytes. */
void outcome_set_output(struct job_progress *progress, int stream, struct output_snapshot output);
