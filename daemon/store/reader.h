/* The reading side of the job store. Each thread that reads has a reader of its own.
 *
 * A failure sticks, so that a series of reads needs one check: reader_failure. */
#pragma once

#include "daemon/store/record.h"

struct reader;

struct reader *reader_open(const char *state_dir);
void reader_close(struct reader *reader);
/* What went wrong since the last call, or NULL. */
const char *reader_failure(struct reader *reader);
/* The same, but it stays. */
const char *reader_problem(const struct reader *reader);

/* Between these, reads see one moment of the store and skip its locking. They nest. */
void reader_begin(struct reader *reader);
void reader_end(struct reader *reader);

/* The record is valid during the call only. Return false to end a scan. */
typedef bool reader_visit(void *context, const struct job_record *record);

enum reader_depth {
    READ_WITHOUT_STDIN,
    READ_WHOLE
};

/* The record is valid until this reader's next reader_get. */
bool reader_get(struct reader *reader, int64_t id, enum reader_depth depth,
                struct job_record *record);
/* The job's id, or 0. */
int64_t reader_find_key(struct reader *reader, const char *task, int64_t uid, const char *key);
/* Oldest first, and whole. */
void reader_each_unfinished(struct reader *reader, reader_visit *visit, void *context);
/* Newest first, among the ids below `before`. */
void reader_list(struct reader *reader, const struct job_filter *filter, int64_t before,
                 reader_visit *visit, void *context);

/* The dependencies that had not succeeded when `child` was stored, newest first, with their state
 * now. One that was pruned without succeeding is JOB_FAILED. */
void reader_each_parent(struct reader *reader, int64_t child,
                        bool (*visit)(void *context, int64_t parent, enum job_state state),
                        void *context);
/* Appends, as int64_t, the ids of the jobs that depend on `parent` and failed by a dependency. */
void reader_failed_dependants(struct reader *reader, int64_t parent, struct buffer *ids);
