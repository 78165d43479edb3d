/* What `stats` reports of each pool and each task. */
#pragma once

#include "daemon/jobs/histogram.h"
#include "daemon/store/record.h"

struct counters {
    int64_t jobs[JOB_STATES]; /* now in each state, or so far for the final ones */
    int64_t retried;
    struct histogram queue_wait, run_time;
};

static inline void counters_free(struct counters *counters) {
    free(counters->queue_wait.buckets);
    free(counters->run_time.buckets);
}
