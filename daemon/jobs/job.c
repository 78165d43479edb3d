#include "daemon/jobs/job.h"

#include "daemon/jobs/pools.h"
#include "daemon/jobs/tasks.h"

#include <malloc.h>

static const size_t text_offsets[JOB_TEXTS] = {
    [TEXT_ARGS] = offsetof(struct job_record, args),
    [TEXT_LABEL] = offsetof(struct job_record, label),
    [TEXT_KEY] = offsetof(struct job_record, key),
    [TEXT_CWD] = offsetof(struct job_record, cwd),
    [TEXT_AFTER] = offsetof(struct job_record, after),
    [TEXT_INPUT] = offsetof(struct job_record, input),
};

static struct slice *text_of(const struct job_record *record, int text) {
    return (struct slice *)((const char *)record + text_offsets[text]);
}

size_t job_size_for(const struct job_record *record) {
    size_t size = sizeof(struct job);
    for (int text = 0; text < JOB_TEXTS; text++)
        if (text_of(record, text)->data)
            size += sizeof(uint32_t) + text_of(record, text)->size + 1;
    return size;
}

size_t job_size(const struct job *job) {
    size_t size = malloc_usable_size((void *)job);
    if (!job->details)
        return size;
    const struct job_progress *progress = &job->details->progress;
    return size + sizeof *job->details + progress->output[0].size + progress->output[1].size +
           progress->result.size + progress->failure.size + progress->attempts.size;
}

static void copy_progress(struct job *job, const struct job_progress *progress) {
    static const struct job_progress none;
    if (memcmp(progress, &none, sizeof none) == 0)
        return;
    struct job_progress *copy = &job_details(job)->progress;
    *copy = *progress;
    job_progress_own(copy);
}

struct job *job_new(const struct job_record *record) {
    struct job *job = xmalloc(job_size_for(record));
    *job = (struct job){.id = record->id,
                        .admitted_by = record->admitted_by,
                        .attempt_count = record->attempt,
                        .priority = record->priority,
                        .uid = record->uid,

                        .submitted_at = record->submitted_at};
    char *end = job->texts;
    for (int text = 0; text < JOB_TEXTS; text++) {
        struct slice bytes = *text_of(record, text);
        if (!bytes.data)
            continue;
        job->texts_present |= 1 << text;
        end = mempcpy(end, &(uint32_t){bytes.size}, sizeof(uint32_t));
        end = mempcpy(end, bytes.data, bytes.size);
        *end++ = '\0';
    }
    copy_progress(job, &record->progress);
    return job;
}

void job_free(struct job *job) {
    if (job->details) {
        job_progress_free(&job->details->progress);
        free(job->details);
    }
    free(job);
}

static struct slice next_text(const struct job *job, int text, const char **at) {
    if (!(job->texts_present & 1 << text))
        return (struct slice){0};
    uint32_t size;
    memcpy(&size, *at, sizeof size);
    struct slice bytes = {*at + sizeof size, size};
    *at = bytes.data + size + 1;
    return bytes;
}

struct slice job_text(const struct job *job, enum job_text text) {
    const char *at = job->texts;
    for (int earlier = 0; earlier < (int)text; earlier++)
        next_text(job, earlier, &at);
    return next_text(job, text, &at);
}

void job_get_record(const struct job *job, struct job_record *record) {
    record->id = job->id;
    record->task = job->task->name;
    record->pool = job->pool->name;
    record->uid = job->uid;
    record->state = job->state;
    record->attempt = job->attempt_count;
    record->admitted_by = job->admitted_by;
    record->priority = job->priority;
    record->submitted_at = job->submitted_at;
    record->progress = *job_progress(job);
    const char *at = job->texts;
    for (int text = 0; text < JOB_TEXTS; text++)
        *text_of(record, text) = next_text(job, text, &at);
}

void job_get_view(const struct job *job, struct job_view *view) {
    view->live = (struct job *)job;
    job_get_record(job, &view->record);
    if (job->state == job->shown_state)
        return;
    struct job_progress *progress = &view->record.progress;
    view->record.state = job->shown_state;
    progress->ended_at = 0;
    progress->flags &= ~JOB_HAS_EXIT_CODE;
    progress->result = progress->failure = progress->attempts = (struct slice){0};
}

struct job_details *job_details(struct job *job) {
    if (!job->details) {
        job->details = xmalloc(sizeof *job->details);
        *job->details = (struct job_details){0};
    }
    return job->details;
}

const struct job_progress *job_progress(const struct job *job) {
    static const struct job_progress none;
    return job->details ? &job->details->progress : &none;
}

static inline void each_slice(struct job_progress *progress, void (*apply)(struct slice *slice)) {
    apply(&progress->output[0]);
    apply(&progress->output[1]);
    apply(&progress->result);
    apply(&progress->failure);
    apply(&progress->attempts);
}

void job_progress_own(struct job_progress *progress) {
    each_slice(progress, slice_own);
}

void job_progress_free(struct job_progress *progress) {
    each_slice(progress, slice_free);
}

void job_progress_set(struct slice *slot, struct slice owned) {
    slice_free(slot);
    *slot = owned;
}

void job_clear_outcome(struct job *job) {
    struct job_progress *progress = &job_details(job)->progress;
    progress->ended_at = progress->exit_code = 0;
    progress->flags &= ~(JOB_HAS_EXIT_CODE | JOB_FAILED_BY_DEPENDENCY | JOB_OVERDUE);
    slice_free(&progress->result);
    slice_free(&progress->failure);
}
