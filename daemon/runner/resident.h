/* One worker's long-lived process for one task: a resident program or a plugin host. The two differ
 * only in how a job and its reply are written. */
#pragma once

#include "daemon/runner/burst.h"
#include "daemon/runner/program.h"

/* A zeroed one is ready for its first job. It must not move once used. */
struct resident {
    struct program program;
    struct buffer job, reply;
    int64_t jobs_done; /* by this process */
    int64_t idle_since;
    struct burst burst;
    bool is_quick; /* its last jobs were, so a burst is worth trying */
};

void resident_run(struct resident *resident, const struct run_request *request,
                  struct run_outcome *outcome);
/* Lets the process know that no more jobs will come, so that several can exit at once. */
void resident_dismiss(struct resident *resident);
/* Returns when the process and its runner are gone. */
void resident_retire(struct resident *resident);
