#include "daemon/jobs/snapshot.h"

#include "daemon/base/clock.h"
#include "daemon/jobs/dependencies.h"

#include <sys/param.h>

enum {
    PART_JOBS = 65536
};

/* The job's texts cannot change, so they are borrowed. */
static void copy_job(const struct job *job, struct store_write *write) {
    job_get_record(job, &write->record);
    job_progress_own(&write->record.progress);
    int unmet = job->stored_state < 0 && job->details ? job->details->unmet_count : 0;
    write->stored_state = job->stored_state;
    write->parents = unmet ? xcalloc(unmet, sizeof *write->parents) : NULL;
    write->parent_count = unmet ? dependencies_list_unmet(job, write->parents, unmet) : 0;
}

/* The short part goes first, so that the loop waits for as little as it can. */
static void copy_part(struct snapshot *snapshot) {
    size_t left = snapshot->count - snapshot->copied;
    snapshot->batch.count = left % PART_JOBS ?: MIN(left, PART_JOBS);
    for (size_t i = 0; i < snapshot->batch.count; i++)
        copy_job(snapshot->entries[snapshot->copied++].job, &snapshot->batch.writes[i]);
}

static void free_part(struct store_batch *batch) {
    for (size_t i = 0; i < batch->count; i++) {
        job_progress_free(&batch->writes[i].record.progress);
        free(batch->writes[i].parents);
    }
}

/* The store's thread may read jobs here only because the loop is waiting. */
static bool refill(struct store_batch *batch) {
    struct snapshot *snapshot = CONTAINER_OF(batch, struct snapshot, batch);
    if (snapshot->copied == snapshot->count)
        return false;
    free_part(batch);
    copy_part(snapshot);
    if (snapshot->copied == snapshot->count)
        sem_post(&snapshot->all_copied);
    return true;
}

void snapshot_commit(struct snapshot *snapshot, struct store *store, struct store_batch batch,
                     struct job *first, size_t count) {
    batch.writes = xmalloc(MIN(count, PART_JOBS) * sizeof *batch.writes);
    batch.refill = refill;
    *snapshot = (struct snapshot){
        .batch = batch, .entries = xmalloc(count * sizeof *snapshot->entries), .count = count};
    sem_init(&snapshot->all_copied, 0, 0);
    struct job *job = first;
    for (size_t i = 0; i < count; i++, job = job->next_dirty) {
        snapshot->entries[i] = (struct snapshot_entry){job, job->pool, job->state};
        job->dirty = false;
        job->saving = true;
    }
    copy_part(snapshot);
    store_commit(store, &snapshot->batch);
    if (count <= PART_JOBS)
        return;
    int64_t began_at = clock_monotonic();
    while (sem_wait(&snapshot->all_copied) < 0)
        ;
    snapshot->loop_waited = clock_monotonic() - began_at;
}

void snapshot_free(struct snapshot *snapshot) {
    free_part(&snapshot->batch);
    free(snapshot->batch.writes);
    free(snapshot->entries);
    buffer_free(&snapshot->batch.error_lines);
}
