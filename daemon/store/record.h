/* A job as plain data: one row of the store. It borrows everything it points to. */
#pragma once

#include "daemon/base/buffer.h"

#include <stdbool.h>

/* These numbers, and those of the flags and admissions, are on disk. */
enum job_state {
    JOB_WAITING,
    JOB_QUEUED,
    JOB_RUNNING,
    JOB_SUCCEEDED,
    JOB_FAILED,
    JOB_CANCELLED,
    JOB_DISCARDED,
};

enum {
    JOB_STATES = JOB_DISCARDED + 1,
    JOB_STREAMS = 2
};

enum job_admission {
    ADMITTED_NOT_YET,
    ADMITTED_BY_CORE_WORKER,
    ADMITTED_BY_QUEUE,
    ADMITTED_BY_EXTRA_WORKER,
    ADMITTED_BY_CALLER,
};

enum job_flag {
    JOB_STDOUT_CUT = 1,
    JOB_STDERR_CUT = 2,
    JOB_CANCEL_REQUESTED = 4,
    JOB_FAILED_BY_DEPENDENCY = 8,
    JOB_HAS_EXIT_CODE = 16,
    JOB_OVERDUE = 32, /* an in_process plugin is past its timeout, and that is logged */
};

extern const char *const job_state_names[JOB_STATES];
extern const char *const job_stream_names[JOB_STREAMS];

/* What attempts change. Zero and absent mean "not yet". Times are wall-clock microseconds. */
struct job_progress {
    int64_t run_at, started_at, ended_at;
    int64_t flags, exit_code;
    int64_t failures;      /* attempts that count against `retries` */
    int64_t interruptions; /* attempts that died with the daemon */
    int64_t output_size[JOB_STREAMS], file_bytes;
    struct slice output[JOB_STREAMS]; /* absent if the stream is empty, or in a file */
    struct slice result, failure;     /* JSON */
    struct slice attempts;            /* JSON lines */
};

struct job_record {
    int64_t id;
    const char *task, *pool;
    int64_t uid, state, attempt, admitted_by, priority, submitted_at;
    struct slice args, after;     /* JSON */
    struct slice label, key, cwd; /* each followed by a NUL */
    struct slice input;
    struct job_progress progress;
};

struct job_filter {
    int state;   /* -1 for any */
    int64_t uid; /* -1 for any */
    const char *task, *pool, *label;
};

static inline bool job_state_is_final(int64_t state) {
    return state >= JOB_SUCCEEDED;
}

bool job_filter_matches_origin(const struct job_filter *filter, const char *task, const char *pool,
                               int64_t uid);
bool job_filter_matches(const struct job_filter *filter, const struct job_record *record);
