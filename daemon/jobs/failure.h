/* One failure, told twice: as the job's `failure`, and as a line of the error log. The line is
 * committed with the job, so a crash cannot part them. */
#pragma once

#include "daemon/jobs/pools.h"

struct failure {
    const char *hook, *kind, *message;
    const char *thread, *backtrace; /* or NULL */
    struct slice stderr_tail;
    bool has_exit_code;
    int exit_code, signal;
    int64_t duration;
};

void failure_log(struct job *job, const struct failure *failure, bool will_retry);
/* Sets the job's `failure`. */
void failure_attach(struct job *job, const struct failure *failure);
/* Adds the attempt that just ended to the job's `attempts`. `failure` may be NULL. */
void failure_note_attempt(struct job *job, enum job_state state, const struct failure *failure);

/* Logs a job that met its full pool: refused, or with `id` discarded. A flood is summed up. */
void failure_log_rejection(struct task *task, uid_t uid, int64_t id, const char *message);
void failure_sum_up_rejections(struct jobs *jobs);
