#include "daemon/jobs/table.h"

#include "daemon/jobs/dependencies.h"
#include "daemon/jobs/engine.h"

#include <inttypes.h>
#include <malloc.h>
#include <sys/param.h>

enum {
    BACKLOG_BYTES = 8 << 20
};

/* About the most that a job takes in the tables and queues that point to it. */
enum {
    LISTING_BYTES = 32,
    HEAP_BYTES = 48,
    PRIORITY_BYTES = 96,
    KEY_BYTES = 96,
    DEPENDENCY_BYTES = 152
};

struct keyed_job {
    int64_t id;
    UT_hash_handle hh;
    char name[];
};

static struct keyed_job *find_keyed(struct jobs *jobs, const struct job_record *record,
                                    struct buffer *name) {
    struct keyed_job *keyed;
    buffer_add(name, &record->uid, sizeof record->uid);
    buffer_add(name, record->task, strlen(record->task) + 1);
    buffer_add(name, record->key.data, record->key.size);
    HASH_FIND(hh, jobs->by_key, name->data, name->size, keyed);
    return keyed;
}

static void index_by_key(struct job *job, bool present) {
    struct jobs *jobs = jobs_of(job);
    struct job_record record = {
        .task = job->task->name, .uid = job->uid, .key = job_text(job, TEXT_KEY)};
    AUTO_BUFFER struct buffer name = {0};
    struct keyed_job *keyed = find_keyed(jobs, &record, &name);
    if (present && keyed) {
        keyed->id = job->id;
    } else if (present) {
        keyed = xmalloc(sizeof *keyed + name.size);
        keyed->id = job->id;
        memcpy(keyed->name, name.data, name.size);
        HASH_ADD(hh, jobs->by_key, name, name.size, keyed);
    } else if (keyed && keyed->id == job->id) {
        HASH_DEL(jobs->by_key, keyed);
        free(keyed);
    }
}

int64_t table_find_key(struct jobs *jobs, const struct job_record *record) {
    AUTO_BUFFER struct buffer name = {0};
    struct keyed_job *keyed = find_keyed(jobs, record, &name);
    if (keyed && jobs_find_live(jobs, keyed->id))
        return keyed->id;
    return reader_find_key(jobs->reader, record->task, record->uid, record->key.data);
}

void table_weigh(struct job *job) {
    struct jobs *jobs = jobs_of(job);
    size_t weight = job_size(job) + LISTING_BYTES + (job->priority ? PRIORITY_BYTES : 0);
    if (job->details)
        weight += HEAP_BYTES + (size_t)job->details->dependency_count * DEPENDENCY_BYTES;
    if (job->texts_present & 1 << TEXT_KEY)
        weight += KEY_BYTES + strlen(job->task->name) + job_text(job, TEXT_KEY).size;
    jobs->queued_bytes += weight - job->weight;
    jobs->peak_bytes = MAX(jobs->peak_bytes, jobs->queued_bytes);
    job->weight = weight;
}

/* By itself glibc keeps the memory of a backlog long after it has drained. */
void table_return_memory(struct jobs *jobs) {
    if (jobs->peak_bytes < BACKLOG_BYTES || jobs->queued_bytes > jobs->peak_bytes / 64)
        return;
    malloc_trim(0);
    jobs->peak_bytes = 0;
}

/* Ids are consecutive, so they are their own hash. */
void table_add(struct job *job) {
    struct jobs *jobs = jobs_of(job);
    HASH_ADD_BYHASHVALUE(hh, jobs->by_id, id, sizeof job->id, (unsigned)job->id, job);
    table_weigh(job);
    if (job->texts_present & 1 << TEXT_KEY)
        index_by_key(job, true);
}

struct job *jobs_find_live(const struct jobs *jobs, int64_t id) {
    struct job *job;
    HASH_FIND_BYHASHVALUE(hh, jobs->by_id, &id, sizeof id, (unsigned)id, job);
    return job && !job->withdrawn ? job : NULL;
}

static void forget(struct job *job) {
    struct jobs *jobs = jobs_of(job);
    if (job->texts_present & 1 << TEXT_KEY)
        index_by_key(job, false);
    dependencies_unlink(job);
    jobs->queued_bytes -= job->weight;
    HASH_DEL(jobs->by_id, job);
    job_free(job);
}

void table_release(struct job *job) {
    if (job_state_is_final(job->shown_state) && !job->dirty && !job->saving && !job->in_pool)
        forget(job);
}

void table_free(struct jobs *jobs) {
    while (jobs->by_id)
        forget(jobs->by_id);
}

struct job *table_restore(struct jobs *jobs, const struct job_record *record) {
    struct job *job = job_new(record);
    job->task = tasks_named(jobs, record->task);
    bool moved = job->task->retired || strcmp(job->task->pool->name, record->pool) != 0;
    job->pool = moved ? pools_pool_named(jobs, record->pool) : job->task->pool;
    job->state = record->state;
    job->stored_state = job_state_is_final(record->state) ? STORED_UNKNOWN : record->state;
    job->recovered = true;
    table_add(job);
    return job;
}

bool table_check_reader(struct jobs *jobs, struct rpc_error *error) {
    const char *failure = reader_failure(jobs->reader);
    if (failure)
        error->outcome = "not_saved";
    return !failure || rpc_fail(error, RPC_STORAGE, "cannot read the store: %s", failure);
}

bool jobs_find(struct jobs *jobs, int64_t id, enum reader_depth depth, struct job_view *view,
               struct rpc_error *error) {
    view->live = jobs_find_live(jobs, id);
    if (view->live)
        job_get_view(view->live, view);
    if (view->live || reader_get(jobs->reader, id, depth, &view->record))
        return true;
    return table_check_reader(jobs, error) &&
           rpc_fail(error, RPC_NOT_FOUND, "there is no job %" PRId64 "%s", id,
                    id < jobs->saving.next_id ? "; it may have been pruned from the history"
                                              : "; `list` shows the jobs there are");
}

int64_t jobs_find_key(struct jobs *jobs, const struct job_record *task_uid_and_key,
                      struct rpc_error *error) {
    int64_t id = table_find_key(jobs, task_uid_and_key);
    if (table_check_reader(jobs, error) && !id)
        rpc_fail(error, RPC_NOT_FOUND, "you have no job of that task with that key");
    return id;
}
