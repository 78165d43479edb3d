/* A job as the protocol shows it. */
#pragma once

#include "daemon/jobs/jobs.h"

enum job_detail {
    JOB_IN_FULL,
    JOB_WITHOUT_WHAT_WAS_SENT
};

/* Opens the object, and leaves it open for more members. Any thread may call. */
void job_json_open(struct buffer *out, const struct job_record *record, enum job_detail detail);
/* The members that only a job in memory has, if it is still in `state`. */
void job_json_add_live(struct buffer *out, const struct job *job, enum job_state state);
/* Both of the above. */
void job_json_open_view(struct buffer *out, const struct job_view *view, enum job_detail detail);
