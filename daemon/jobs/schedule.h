/* Jobs waiting for a moment on one clock. The kernel's timer follows that clock when it is set. */
#pragma once

#include "daemon/jobs/job_heap.h"

struct schedule {
    clockid_t clock;
    int fd;
    uv_poll_t poll;
    struct job_heap jobs;
};

/* A job that comes due goes to placement_advance, which takes it out of `jobs`. */
int schedule_open(struct schedule *schedule, uv_loop_t *loop, clockid_t clock);
void schedule_add(struct schedule *schedule, struct job *job, int64_t due);
void schedule_close(struct schedule *schedule);
