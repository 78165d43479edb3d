#include "daemon/jobs/saving.h"

#include "daemon/base/log.h"
#include "daemon/jobs/dependencies.h"
#include "daemon/jobs/engine.h"
#include "daemon/jobs/progress.h"
#include "daemon/jobs/state.h"
#include "daemon/jobs/table.h"

#include <sys/param.h>

enum {
    ID_BLOCK = 10000,
    FULL_BATCH = 1024,
    MOST_UNSYNCED = 8192,
    /* Past these, idempotent jobs too wait for their start to be synced. */
    MOST_DIRTY_JOBS = 65536,
    MOST_DIRTY_BYTES = 32 << 20,
    SOON_MS = 2,
    LINGER_MS = 20,
    RETRY_MS = 200,
};

static struct store_settings settings_of(const struct config *config) {
    return (struct store_settings){config->error_log, config->max_error_log, config->keep_succeeded,
                                   config->keep_failed, config->max_history};
}

bool saving_open(struct jobs *jobs, bool *stopped_cleanly, struct buffer *error, bool *fatal) {
    struct saving *saving = &jobs->saving;
    struct store_settings settings = settings_of(jobs->config);
    struct store_status status;
    saving->store = store_open(jobs->state_dir, &settings, &status, error, fatal);
    if (!saving->store)
        return false;
    saving->next_id = saving->reserved_ids = status.first_free_id;
    saving->hurried = true;
    *stopped_cleanly = status.stopped_cleanly;
    return true;
}

static void on_batch_done(void *context) {
    struct jobs *jobs = context;
    jobs->saving.batch_done = true;
    uv_async_send(&jobs->wakeup);
}

int saving_start(struct jobs *jobs) {
    return store_start(jobs->saving.store, on_batch_done, jobs);
}

void jobs_reopen_error_log(struct jobs *jobs) {
    struct store_settings settings = settings_of(jobs->config);
    store_configure(jobs->saving.store, &settings);
}

static bool is_committing(const struct saving *saving) {
    return saving->last_begun != saving->last_tried;
}

void saving_free(struct jobs *jobs) {
    struct saving *saving = &jobs->saving;
    if (is_committing(saving))
        snapshot_free(&saving->snapshot);
    buffer_free(&saving->error_lines);
    free(saving->failure);
}

void saving_note_change(struct job *job) {
    struct saving *saving = &jobs_of(job)->saving;
    if (job->dirty)
        return;
    job->dirty = true;
    job->next_dirty = NULL;
    *(saving->dirty_count++ ? &saving->last_dirty->next_dirty : &saving->first_dirty) = job;
    saving->last_dirty = job;
}

static struct job *take_dirty(struct saving *saving) {
    struct job *first = saving->first_dirty;
    saving->first_dirty = NULL;
    saving->dirty_count = saving->result_bytes = 0;
    return first;
}

void saving_hurry(struct jobs *jobs) {
    jobs->saving.hurried = true;
}

static bool has_changes(const struct saving *saving) {
    return saving->dirty_count || saving->error_lines.size;
}

bool saving_is_idle(const struct saving *saving) {
    return !has_changes(saving) && !is_committing(saving);
}

bool saving_holds_outcomes(const struct saving *saving) {
    const struct job *job = saving->first_dirty;
    while (job && !job_state_is_final(job->state) && job->stored_state != JOB_RUNNING)
        job = job->next_dirty;
    return job;
}

uint64_t jobs_save_now(struct jobs *jobs) {
    struct saving *saving = &jobs->saving;
    saving->hurried |= has_changes(saving);
    return saving_is_idle(saving) ? 0 : saving->last_begun + has_changes(saving);
}

bool saving_allows_unsynced(const struct jobs *jobs, int64_t id) {
    const struct saving *saving = &jobs->saving;
    return id < saving->reserved_ids && !saving->failure && saving->dirty_count < MOST_UNSYNCED;
}

void saving_explain_refusal(const struct saving *saving, struct rpc_error *error) {
    error->outcome = "not_saved";
    rpc_fail(error, RPC_STORAGE,
             "the job was not saved and will not run (%s); send it again once that is mended",
             saving->failure);
}

static struct store_status status_to_write(const struct saving *saving) {
    if (saving->closing)
        return (struct store_status){saving->next_id, true};
    /* A real write, so that its success shows that the disk is mended. */
    if (saving->failure)
        return (struct store_status){MAX(saving->next_id + ID_BLOCK, saving->reserved_ids + 1),
                                     false};
    bool running_low = saving->reserved_ids - saving->next_id < ID_BLOCK / 2;
    return (struct store_status){running_low ? saving->next_id + ID_BLOCK : 0, false};
}

static void begin_commit(struct jobs *jobs) {
    struct saving *saving = &jobs->saving;
    size_t count = saving->dirty_count;
    struct store_batch batch = {.error_lines = saving->error_lines,
                                .status = status_to_write(saving)};
    saving->error_lines = (struct buffer){0};
    saving->hurried = false;
    saving->awaited_attempts = 0;
    saving->began_at = clock_monotonic();
    lookout_expect(&jobs->lookout, LOOKOUT_COMMIT, saving->began_at, saving->usual_commit_time);
    saving->last_begun++;
    uv_timer_stop(&saving->timer);
    snapshot_commit(&saving->snapshot, saving->store, batch, take_dirty(saving), count);
}

static void on_timer(uv_timer_t *timer) {
    struct jobs *jobs = timer->data;
    jobs->saving.awaited_attempts = 0;
    saving_hurry(jobs);
}

void saving_soon(struct jobs *jobs) {
    uv_timer_t *timer = &jobs->saving.timer;
    if (!uv_is_active((uv_handle_t *)timer) || uv_timer_get_due_in(timer) > SOON_MS)
        uv_timer_start(timer, on_timer, SOON_MS, 0);
}

/* Tries that hold up the loop leave it most of the time. */
static uint64_t retry_ms(const struct saving *saving) {
    return RETRY_MS + 4 * saving->snapshot.loop_waited / MILLISECOND;
}

void saving_dispatch(struct jobs *jobs) {
    struct saving *saving = &jobs->saving;
    bool behind = saving->failure || saving->dirty_count > MOST_DIRTY_JOBS ||
                  saving->result_bytes + saving->error_lines.size > MOST_DIRTY_BYTES;
    if (behind != jobs->store_is_behind)
        jobs->store_is_behind = behind;
    if (is_committing(saving))
        return;
    if (saving->hurried && saving->awaited_attempts)
        saving_soon(jobs);
    else if (saving->hurried || (saving->dirty_count >= FULL_BATCH && !saving->failure))
        begin_commit(jobs);
    else if ((has_changes(saving) || saving->failure) &&
             !uv_is_active((uv_handle_t *)&saving->timer))
        uv_timer_start(&saving->timer, on_timer, saving->failure ? retry_ms(saving) : LINGER_MS, 0);
}

static void job_saved(struct snapshot_entry saved) {
    struct job *job = saved.job;
    bool row_is_known = !job_state_is_final(saved.state) && saved.pool == job->pool;
    job->stored_state = row_is_known ? (int)saved.state : STORED_UNKNOWN;
    if (!job->may_start_unsynced)
        job->may_start_unsynced = true;
    if (job_state_is_final(job->state) && job->shown_state != job->state && !job->dirty)
        job_publish_end(job);
    job_notify(job, JOB_SAVED);
    progress_job_saved(job);
    job->saving = false;
    if (job_is_set_aside(job))
        job_notify(job, JOB_SET_ASIDE);
    table_release(job);
}

static void commit_succeeded(struct saving *saving) {
    if (saving->failure)
        log_info("the store can be written again");
    free(saving->failure);
    saving->failure = NULL;
    if (saving->snapshot.batch.status.first_free_id)
        saving->reserved_ids = saving->snapshot.batch.status.first_free_id;

    for (size_t i = 0; i < saving->snapshot.count; i++)
        job_saved(saving->snapshot.entries[i]);
}

/* Submits that were never stored are withdrawn, later ones too, as they may depend on these. Every
 * other change is kept for the next try. */
static void commit_failed(struct saving *saving) {
    if (!saving->failure)
        log_error("cannot write the store, so new jobs are refused until that is mended: %s",
                  saving->snapshot.batch.message);
    free(saving->failure);
    saving->failure = xstrdup(saving->snapshot.batch.message);

    for (size_t i = 0; i < saving->snapshot.count; i++)
        saving_note_change(saving->snapshot.entries[i].job);
    for (struct job *job = saving->first_dirty; job; job = job->next_dirty) {
        if (job->stored_state == STORED_NOT_YET && !job->may_start_unsynced)
            job_withdraw(job);
        job_notify(job, JOB_NOT_SAVED);
    }
    for (struct job *job = take_dirty(saving), *next; job; job = next) {
        next = job->next_dirty;
        job->dirty = job->saving = false;
        if (job->withdrawn)
            table_release(job);
        else
            saving_note_change(job);
    }
    struct buffer later = saving->error_lines;
    buffer_add(&saving->snapshot.batch.error_lines, later.data, later.size);
    saving->error_lines = saving->snapshot.batch.error_lines;
    saving->snapshot.batch.error_lines = later;
}

void saving_collect(struct jobs *jobs) {
    struct saving *saving = &jobs->saving;
    if (!saving->batch_done)
        return;
    saving->batch_done = false;
    lookout_forget(&jobs->lookout, LOOKOUT_COMMIT);
    saving->last_tried = saving->last_begun;
    saving->usual_commit_time =
        recent_average(saving->usual_commit_time, clock_monotonic() - saving->began_at);
    bool saved = saving->snapshot.batch.outcome == STORE_SAVED;
    if (saved) {
        commit_succeeded(saving);
        dependencies_fail_more(jobs);
    } else {
        commit_failed(saving);
    }
    if (jobs->observer.committed)
        jobs->observer.committed(jobs->observer.context, saving->last_tried,
                                 saved && saving->snapshot.batch.error_lines.size);
    snapshot_free(&saving->snapshot);
}
