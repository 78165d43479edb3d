#include "daemon/store/record.h"

const char *const job_state_names[JOB_STATES] = {
    "waiting", "queued", "running", "succeeded", "failed", "cancelled", "discarded",
};

const char *const job_stream_names[JOB_STREAMS] = {"stdout", "stderr"};

static bool text_matches(const char *wanted, const char *text) {
    return !wanted || (text && strcmp(wanted, text) == 0);
}

bool job_filter_matches_origin(const struct job_filter *filter, const char *task, const char *pool,
                               int64_t uid) {
    return (filter->uid < 0 || filter->uid == uid) && text_matches(filter->task, task) &&
           text_matches(filter->pool, pool);
}

bool job_filter_matches(const struct job_filter *filter, const struct job_record *record) {
    return (filter->state < 0 || filter->state == record->state) &&
           text_matches(filter->label, record->label.data) &&
           job_filter_matches_origin(filter, record->task, record->pool, record->uid);
}
