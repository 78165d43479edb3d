/* One attempt of a job, as its worker runs it. The worker makes it and reports as it goes; the loop
 * (progress.c) acts on the reports, and frees it after REPORT_ENDED. */
#pragma once

#include "daemon/jobs/failure.h"
#include "daemon/runner/runner.h"
#include "daemon/store/output.h"

#include <pthread.h>
#include <semaphore.h>

enum report {
    REPORT_STARTED = 1,
    REPORT_WROTE = 2,
    REPORT_ENDED = 4
};

/* What must be on disk before the job's code may run. */
enum gate {
    GATE_OPEN,
    GATE_UNTIL_STORED,
    GATE_UNTIL_START_SYNCED
};

struct attempt {
    /* Fixed by REPORT_STARTED. */
    struct job *job;
    const struct task_config *config; /* with a reference to its config */
    int number;
    int64_t started_at, queue_wait;
    char thread[96];
    sem_t gate_opened;

    struct output output[JOB_STREAMS];
    pthread_mutex_t wake_lock; /* the descriptor may close with its worker once the run is over */
    int wake_fd;

    /* The worker's until REPORT_ENDED. */
    bool is_follower, ran;
    int64_t run_time, ended_at;
    struct buffer stderr_tail;
    struct run_outcome outcome;
    struct failure failure; /* filled by the after_execute or uncaught hook */

    /* The loop's, from REPORT_STARTED. */
    enum gate gate;
    uint64_t start_commit, awaited_by; /* commits */
    uv_timer_t *deadline;
    bool abandoned;
    struct attempt *prev, *next, *next_to_open;
};

extern const struct executor_task_ops attempt_ops;
/* Their context is the pool. */
extern const struct executor_hooks attempt_hooks;

/* What the job must wait for if it starts now. A recovered job uses up a careful start. */
enum gate attempt_gate(const struct job *job, const struct task_config *config);
/* Makes the worker look at the job's stop_requested. */
void attempt_wake(struct attempt *attempt);
void attempt_free(struct attempt *attempt);
