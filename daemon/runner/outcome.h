/* Filling in a run_outcome. */
#pragma once

#include "daemon/runner/runner.h"

#define OUTCOME_SUCCESS ((struct run_outcome){.status = RUN_SUCCEEDED, .exit_code = -1})

/* Replaces the status and the message, and drops any result. */
void outcome_fail(struct run_outcome *outcome, enum run_status status, const char *format, ...)
    PRINTF_LIKE(3);
/* The job could not start because of errno `error`: RUN_NO_RESOURCES or RUN_SPAWN. */
void outcome_not_started(struct run_outcome *outcome, int error, const char *format, ...)
    PRINTF_LIKE(3);
void outcome_stopped(struct run_outcome *outcome);
/* Appends "exited with status 1" or "was killed by SIGSEGV (Segmentation fault)". */
void outcome_describe_status(int wait_status, struct buffer *out);
