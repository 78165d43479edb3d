#include "daemon/jobs/recovery.h"

#include "daemon/base/log.h"
#include "daemon/jobs/dependencies.h"
#include "daemon/jobs/engine.h"
#include "daemon/jobs/outcome.h"
#include "daemon/jobs/placement.h"
#include "daemon/jobs/state.h"
#include "daemon/jobs/table.h"

/* A job that killed the daemon was at the front of its queue, so it is among the first to start. */
enum {
    CAREFUL_STARTS = 10000
};

struct recovery {
    struct jobs *jobs;
    size_t count, interrupted, taskless;
};

static void note_interruption(struct job *job) {
    struct job_progress *progress = &job_details(job)->progress;
    progress->file_bytes = 0;
    for (int stream = 0; stream < JOB_STREAMS; stream++) {
        struct output_snapshot file =
            output_inspect((struct output_name){jobs_of(job)->state_dir, job->id, stream});
        if (file.size)
            outcome_set_output(progress, stream, file);
    }
    outcome_fail_attempt(job, job->task->config,
                         &(struct failure){"recovery", "interrupted",
                                           .message = "the daemon died while this job was running"},
                         FAILURE_BY_CRASH);
}

static bool restore(void *context, const struct job_record *record) {
    struct recovery *recovery = context;
    struct job *job = table_restore(recovery->jobs, record);
    dependencies_link_again(job);
    atomic_init(&job->may_start_unsynced, true);
    recovery->count++;
    recovery->taskless += job->task->retired;
    if (record->state == JOB_RUNNING) {
        recovery->interrupted++;
        note_interruption(job);
    } else if (record->progress.flags & JOB_CANCEL_REQUESTED) {
        job_move(job, JOB_CANCELLED);
    } else {
        placement_advance(job);
    }
    return true;
}

bool recovery_load(struct jobs *jobs, bool stopped_cleanly, struct buffer *error) {
    struct recovery recovery = {.jobs = jobs};
    jobs->lining_up = true;
    jobs->careful_starts = stopped_cleanly ? 0 : CAREFUL_STARTS;
    reader_each_unfinished(jobs->reader, restore, &recovery);
    const char *failure = reader_failure(jobs->reader);
    if (failure) {
        buffer_add_text(error, failure);
        return false;
    }
    dependencies_fail_more(jobs);
    if (recovery.count)
        log_info("recovered %zu unfinished jobs; %zu had been running", recovery.count,
                 recovery.interrupted);
    if (recovery.taskless)
        log_warning("%zu stored jobs are of tasks that the config no longer has; they wait until "
                    "the task is back or they are cancelled",
                    recovery.taskless);
    return true;
}
