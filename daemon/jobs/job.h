/* One job in memory. A million may be queued, so what only some jobs need is allocated apart. */
#pragma once

#include "daemon/base/mailbox.h"
#include "daemon/executor/executor.h"
#include "daemon/jobs/jobs.h"

#include <uthash.h>

/* What keeps a job out of its pool. */
enum job_hold {
    HOLD_NONE,
    HOLD_TASK, /* its task has left the config */
    HOLD_DEPENDENCY,
    HOLD_DELAY,
    HOLD_TIME_OF_DAY,
    HOLD_SLOT, /* max_concurrent */
    HOLD_ROOM,
    HOLD_RESTART,
};

enum job_text {
    TEXT_ARGS,
    TEXT_LABEL,
    TEXT_KEY,
    TEXT_CWD,
    TEXT_AFTER,
    TEXT_INPUT,
    JOB_TEXTS
};

struct job_details {
    struct job_progress progress; /* owns its slices */
    int64_t delayed_until;        /* on the boot clock; 0 if progress.run_at is a time of day */
    bool lacks_resources;
    struct dependency *dependencies;
    int dependency_count, unmet_count;
};

struct job {
    /* Its worker reads these. They do not change while the job is in a pool. */
    struct executor_task as_task;
    int64_t id;
    struct task *task;
    unsigned checked_generation; /* of the config that its args were checked against */
    uint8_t texts_present;
    bool recovered;

    /* In a word of their own, as the compiler reads neighbouring fields a word at a time. */
    _Alignas(8) atomic_bool may_start_unsynced;
    atomic_bool stop_requested;
    atomic_uchar reports; /* the worker posts the job when this stops being 0 */

    /* Its worker writes these. */
    struct mail mail;
    struct attempt *attempt;

    uint8_t state, shown_state; /* a final state is shown once it is on disk */
    int16_t stored_state;
    uint8_t hold, admitted_by;
    bool dirty : 1, saving : 1, in_pool : 1, has_slot : 1, withdrawn : 1;
    bool ends_unsynced : 1; /* an idempotent `run` without a key */
    bool was_shown : 1, has_attempt : 1;
    int32_t attempt_count, priority;
    uid_t uid;
    uint32_t weight; /* its share of max_queued_bytes */
    struct pool *pool;
    int64_t submitted_at, queued_at; /* wall clock; monotonic */
    union {
        executor_ticket ticket;
        size_t heap_index;
    };
    struct job *next_dirty;
    struct job_watch *watches;
    struct job_details *details;
    UT_hash_handle hh;
    char texts[]; /* each one present: its size, its bytes and a NUL */
};

static inline struct job *job_of(struct executor_task *task) {
    return CONTAINER_OF(task, struct job, as_task);
}

/* Copies everything but the names and the state. */
struct job *job_new(const struct job_record *record);
void job_free(struct job *job);
/* The bytes that job_new would take, and that a job holds now. */
size_t job_size_for(const struct job_record *record);
size_t job_size(const struct job *job);

struct slice job_text(const struct job *job, enum job_text text);
/* The job's true state, which may be ahead of the disk. */
void job_get_record(const struct job *job, struct job_record *record);

struct job_details *job_details(struct job *job);
const struct job_progress *job_progress(const struct job *job);

/* slice_own and slice_free, for each of its slices. */
void job_progress_own(struct job_progress *progress);
void job_progress_free(struct job_progress *progress);
/* Frees what `slot` held, and takes over `owned`. */
void job_progress_set(struct slice *slot, struct slice owned);
/* Drops what the last attempt left, but for its entry in `attempts`. */
void job_clear_outcome(struct job *job);
