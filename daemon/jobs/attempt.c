#include "daemon/jobs/attempt.h"

#include "daemon/jobs/engine.h"
#include "daemon/jobs/followers.h"
#include "daemon/jobs/progress.h"
#include "daemon/runner/arguments.h"
#include "proto/json_read.h"

#include <sys/eventfd.h>
#include <sys/param.h>

enum {
    STDERR_TAIL_BYTES = 2048,
    REPORTS_PER_WAKEUP = 64
};

static _Thread_local struct runner_set *runners;
static _Thread_local unsigned unannounced_reports;

static void post(struct job *job, enum report what) {
    if (atomic_fetch_or(&job->reports, what) == 0)
        mailbox_post(&jobs_of(job)->mailbox, &job->mail);
}

/* Under a flood the loop polls, as waking it for each report would cost more than the jobs. */
static void report(struct job *job, enum report what, bool urgent) {
    struct jobs *jobs = jobs_of(job);
    post(job, what);
    if (urgent || !jobs->polling || ++unannounced_reports % REPORTS_PER_WAKEUP == 0)
        uv_async_send(&jobs->wakeup);
}

enum gate attempt_gate(const struct job *job, const struct task_config *config) {
    atomic_int *careful = &jobs_of(job)->careful_starts;
    if (!config->idempotent || jobs_of(job)->store_is_behind ||
        (job->recovered && *careful > 0 && atomic_fetch_sub(careful, 1) > 0))
        return GATE_UNTIL_START_SYNCED;
    return job->may_start_unsynced ? GATE_OPEN : GATE_UNTIL_STORED;
}

static struct attempt *attempt_new(struct job *job) {
    struct jobs *jobs = jobs_of(job);
    const struct task_config *begun_under = followers_take_next();
    pthread_mutex_lock(&jobs->config_lock);
    const struct task_config *config = begun_under ?: job->task->config;
    config_ref(config->config);
    pthread_mutex_unlock(&jobs->config_lock);

    struct attempt *attempt = xmalloc(sizeof *attempt);
    *attempt = (struct attempt){.job = job,
                                .config = config,
                                .number = job->attempt_count + 1,
                                .started_at = clock_wall(),
                                .wake_lock = PTHREAD_MUTEX_INITIALIZER,
                                .wake_fd = -1,
                                .outcome = {.status = RUN_STOPPED, .exit_code = -1},
                                .is_follower = begun_under,
                                .gate = begun_under ? GATE_OPEN : attempt_gate(job, config)};

    memccpy(attempt->thread, executor_thread_name(), '\0', sizeof attempt->thread - 1);
    sem_init(&attempt->gate_opened, 0, 0);
    return attempt;
}

void attempt_free(struct attempt *attempt) {
    for (int stream = 0; stream < JOB_STREAMS; stream++)
        output_free(&attempt->output[stream]);
    buffer_free(&attempt->stderr_tail);
    run_outcome_clear(&attempt->outcome);
    config_unref(attempt->config->config);
    free(attempt);
}

static void set_wake_fd(struct attempt *attempt, int fd) {
    pthread_mutex_lock(&attempt->wake_lock);
    attempt->wake_fd = fd;
    pthread_mutex_unlock(&attempt->wake_lock);
}

void attempt_wake(struct attempt *attempt) {
    pthread_mutex_lock(&attempt->wake_lock);
    if (attempt->wake_fd >= 0)
        eventfd_write(attempt->wake_fd, 1);
    pthread_mutex_unlock(&attempt->wake_lock);
}

static bool should_stop(void *context) {
    const struct attempt *attempt = context;
    return attempt->job->stop_requested;
}

static void keep_tail(struct buffer *tail, struct slice data) {
    size_t size = MIN(data.size, STDERR_TAIL_BYTES);
    buffer_add(tail, data.data + data.size - size, size);
    if (tail->size > STDERR_TAIL_BYTES || size < data.size) {
        size_t excess = tail->size - STDERR_TAIL_BYTES, whole = excess;
        while (whole < excess + 3 && (tail->data[whole] & 0xc0) == 0x80)
            whole++;
        buffer_drop_front(tail, whole);
    }
}

static void take_output(void *context, enum run_stream stream, struct slice data) {
    struct attempt *attempt = context;
    struct job *job = attempt->job;
    if (data.size == 0)
        return;
    output_write(&attempt->output[stream],
                 (struct output_name){jobs_of(job)->state_dir, job->id, stream},
                 attempt->config->max_output, data);
    if (stream == RUN_STDERR)
        keep_tail(&attempt->stderr_tail, data);
    report(job, REPORT_WROTE, false);
}

/* The task's params may have changed since the job was accepted. */
static bool check_args_again(struct attempt *attempt, struct slice *args, struct buffer *checked) {
    const struct task_config *config = attempt->config;
    if (config->takes_any_args || attempt->job->checked_generation == config->config->generation)
        return true;
    AUTO_BUFFER struct buffer error = {0};
    json_error_t syntax;
    json_auto_t *stored = json_read(*args, &syntax, NULL);
    if (stored && arguments_check(config, stored, (struct slice){0}, checked, &error)) {
        *args = (struct slice){buffer_text(checked), checked->size};
        return true;
    }
    attempt->outcome.status = RUN_SPAWN;
    attempt->outcome.message = xasprintf("its args no longer fit the task: %s",
                                         stored ? buffer_text(&error) : syntax.text);
    return false;
}

static void run_in_runner(struct attempt *attempt) {
    struct job *job = attempt->job;
    AUTO_BUFFER struct buffer checked_args = {0};
    struct run_request request = {.task = attempt->config,
                                  .job_id = job->id,
                                  .attempt = attempt->number,
                                  .args = job_text(job, TEXT_ARGS),
                                  .input = job_text(job, TEXT_INPUT),
                                  .cwd = job_text(job, TEXT_CWD).data,
                                  .context = attempt,
                                  .output = take_output,
                                  .should_stop = should_stop,
                                  .wake_fd = -1,
                                  .find_followers = followers_find,
                                  .keep_followers = followers_keep,
                                  .is_follower = attempt->is_follower};
    if (!check_args_again(attempt, &request.args, &checked_args))
        return;
    if (!attempt->config->in_process) {
        request.wake_fd = executor_interrupt_fd();
        if (request.wake_fd < 0) {
            attempt->outcome.status = RUN_NO_RESOURCES;
            attempt->outcome.message = xstrdup(strerror(-request.wake_fd));
            return;
        }
        set_wake_fd(attempt, request.wake_fd);
    }
    /* It is running, and the request to stop may have come before there was a descriptor. */
    if (attempt->is_follower && should_stop(attempt))
        attempt_wake(attempt);
    if (!attempt->is_follower && should_stop(attempt)) {
        attempt->ran = false;
    } else {
        runners = runners ?: runner_set_new();
        runner_run(runners, &request, &attempt->outcome);
    }
    if (request.wake_fd >= 0)
        set_wake_fd(attempt, -1);
}

static enum executor_outcome run(struct executor_task *task) {
    struct job *job = job_of(task);
    struct attempt *attempt = job->attempt = attempt_new(job);
    int64_t began = clock_monotonic();
    bool gated = attempt->gate != GATE_OPEN;
    attempt->queue_wait = began - job->queued_at;
    report(job, REPORT_STARTED, gated);
    if (gated) {
        while (sem_wait(&attempt->gate_opened) < 0)
            ;
        began = clock_monotonic();
    }
    if (attempt->number > 1 || job->recovered)
        output_remove(jobs_of(job)->state_dir, job->id);
    if (!attempt->is_follower && (should_stop(attempt) || executor_interrupted()))
        return EXECUTOR_OK;

    attempt->ran = true;
    run_in_runner(attempt);
    attempt->run_time = clock_monotonic() - began;
    attempt->ended_at = clock_wall();
    for (int stream = 0; stream < JOB_STREAMS; stream++)
        output_finish(&attempt->output[stream]);

    enum run_status status = attempt->outcome.status;
    if (status == RUN_NO_RESOURCES) {
        /* Otherwise this worker would race through the whole queue to no effect. */
        attempt->ran = false;
        nanosleep(&(struct timespec){.tv_nsec = 50 * MILLISECOND * 1000}, NULL);
    }
    if (!attempt->ran || status == RUN_SUCCEEDED)
        return EXECUTOR_OK;
    return status == RUN_CRASH ? EXECUTOR_FATAL : EXECUTOR_FAILED;
}

/* The worker's next start or its going idle wakes the loop, so end and start share a commit. */
static void release(struct executor_task *task, enum executor_release why) {
    if (why == EXECUTOR_COMPLETED)
        post(job_of(task), REPORT_ENDED);
    else
        progress_job_handed_back(job_of(task), why);
}

const struct executor_task_ops attempt_ops = {.run = run, .release = release};

static void describe_failure(struct attempt *attempt, const char *hook) {
    static const char *const kinds[] = {
        [RUN_EXIT] = "exit",       [RUN_SIGNAL] = "signal",
        [RUN_TIMEOUT] = "timeout", [RUN_SPAWN] = "spawn",
        [RUN_OOM] = "oom",         [RUN_ERROR] = "error",
        [RUN_CRASH] = "crash",     [RUN_STOPPED] = "interrupted",
    };
    const struct run_outcome *outcome = &attempt->outcome;
    struct buffer *tail = &attempt->stderr_tail;
    /* Many JSON readers refuse \u0000, so a NUL is shown as any other invalid byte is. */
    for (char *nul; tail->size && (nul = memchr(tail->data, 0, tail->size));)
        *nul = '\xff';
    attempt->failure = (struct failure){
        .hook = hook,
        .kind = kinds[outcome->status],
        .message = outcome->status == RUN_STOPPED ? "ended by shutdown_now" : outcome->message,
        .thread = attempt->thread,
        .backtrace = outcome->backtrace,
        .stderr_tail = buffer_slice(tail),
        .has_exit_code = outcome->exit_code >= 0,
        .exit_code = outcome->exit_code,
        .signal = outcome->signal,
        .duration = attempt->run_time,
    };
}

static enum executor_outcome after_execute(void *context, struct executor_task *task,
                                           enum executor_outcome outcome) {
    (void)context;
    if (outcome == EXECUTOR_FAILED)
        describe_failure(job_of(task)->attempt, "after_execute");
    return EXECUTOR_OK;
}

static void uncaught(void *context, struct executor_task *task) {
    (void)context;
    describe_failure(job_of(task)->attempt, "uncaught");
}

static void worker_idle(void *context) {
    struct jobs *jobs = ((struct pool *)context)->jobs;
    if (!mailbox_is_empty(&jobs->mailbox))
        uv_async_send(&jobs->wakeup);
}

static void worker_exit(void *context) {
    worker_idle(context);
    if (runners)
        runner_set_free(runners);
    runners = NULL;
}

const struct executor_hooks attempt_hooks = {
    .after_execute = after_execute,
    .uncaught = uncaught,
    .worker_idle = worker_idle,
    .worker_exit = worker_exit,
};
