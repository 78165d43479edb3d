#include "daemon/runner/resident.h"

#include "daemon/base/clock.h"
#include "daemon/runner/descriptors.h"
#include "daemon/runner/outcome.h"
#include "daemon/runner/plugin_copies.h"
#include "daemon/runner/reply.h"
#include "proto/json_write.h"
#include "proto/limits.h"

#include <limits.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <unistd.h>

#define EXIT_PATIENCE SECOND
#define BACK_TO_BACK MILLISECOND
#define QUICK_JOB (MILLISECOND / 10)
/* The longest that followers wait behind a job that turns out slow. */
#define BURST_PATIENCE (2 * MILLISECOND)

_Static_assert(sizeof(struct job_header) < RUN_FOLLOWER_OVERHEAD, "a header and a NUL");

static bool start(struct resident *resident, const struct run_request *request,
                  struct run_outcome *outcome) {
    const struct task_config *task = request->task;
    AUTO_CLOSE int burst_fd = -1;
    AUTO_LAUNCH struct launch launch;
    if (task->kind == TASK_PLUGIN) {
        launch_init_host(&launch, request, plugin_copies_find(task).fd);
        burst_fd = burst_open(&resident->burst);
        launch.burst_fd = burst_fd;
        const char *const words[] = {"serve", task->plugin, task->name, task->function};
        for (size_t i = 0; i < ARRAY_SIZE(words); i++)
            launch_add_word(&launch, words[i]);
    } else if (!launch_init(&launch, request, outcome)) {
        return false;
    }
    resident->jobs_done = 0;
    resident->is_quick = false;
    return program_start(&resident->program, &launch, outcome);
}

/* Ends the process when no job's outcome depends on how. */
static void discard(struct resident *resident, const struct run_request *request,
                    enum program_event event) {
    struct run_outcome ignored = OUTCOME_SUCCESS;
    program_finish(&resident->program, request, event, &ignored);
    run_outcome_clear(&ignored);
}

void resident_dismiss(struct resident *resident) {
    if (resident->program.running)
        fd_close(&resident->program.fds[JOBS_FD]);
}

static void let_exit(struct resident *resident) {
    if (!resident->program.running)
        return;
    resident_dismiss(resident);
    int64_t deadline = clock_monotonic() + EXIT_PATIENCE;
    discard(resident, NULL, program_wait(&resident->program, NULL, deadline, false));
}

/* Drops what the process wrote between jobs, and the process itself if it died or spoke out of
 * turn. A plugin host flushes before each reply, so one with a steady flow of jobs is spared the
 * system call. */
static void check_idle(struct resident *resident, const struct run_request *request, int64_t now) {
    if (request->task->kind == TASK_PLUGIN && now - resident->idle_since < BACK_TO_BACK)
        return;
    enum program_event event = program_wait(&resident->program, NULL, 0, false);
    if (event != PROGRAM_OVERDUE)
        discard(resident, NULL, event);
}

static void add_plugin_job(struct buffer *out, int64_t id, int attempt, struct slice args,
                           struct slice input) {
    struct job_header header = {id, attempt, input.data != NULL, args.size, input.size};
    buffer_add(out, &header, sizeof header);
    buffer_add(out, args.data, args.size + 1);
    if (input.data)
        buffer_add(out, input.data, input.size);
}

static void write_job(const struct run_request *request, struct buffer *out) {
    out->size = 0;
    if (request->task->kind == TASK_PLUGIN) {
        add_plugin_job(out, request->job_id, request->attempt, request->args, request->input);
        return;
    }
    buffer_add_char(out, '{');
    json_member_int(out, "id", request->job_id);
    json_member_int(out, "attempt", request->attempt);
    json_member_raw(out, "args", request->args);
    if (request->input.data) {
        json_write_key(out, "stdin");
        json_write_bytes(out, request->input);
    }
    buffer_add_text(out, "}\n");
}

static enum reply_state read_reply(struct resident *resident, const struct run_request *request,
                                   struct run_outcome *outcome) {
    struct buffer *reply = &resident->reply;
    size_t known = reply->size, room = MAX(known, KIB);
    ssize_t count = read(resident->program.fds[REPLIES_FD], buffer_reserve(reply, room), room);
    reply->size += MAX(count, 0);
    if (request->task->kind == TASK_PLUGIN)
        return reply_read_plugin(buffer_slice(reply), outcome);
    return reply_read_resident(buffer_slice(reply), known, request->job_id, outcome);
}

/* The process is going without having answered. False if it never saw the job, which another may
 * therefore be given. */
static bool explain_silence(struct resident *resident, const struct run_request *request,
                            enum program_event event, size_t sent, struct run_outcome *outcome) {
    int unread = 0;
    ioctl(resident->program.fds[JOBS_FD], FIONREAD, &unread);
    bool untouched = (size_t)unread >= sent;
    enum program_ending ending = program_finish(&resident->program, request, event, outcome);
    if (ending == ENDING_UNORDERED || (event == PROGRAM_ENDED && untouched && resident->jobs_done))
        return false;
    if (ending == ENDING_OWN)
        outcome_fail(outcome, untouched ? RUN_SPAWN : RUN_CRASH, "the %s %s%s",
                     request->task->kind == TASK_PLUGIN ? "plugin" : "resident program",
                     outcome->message ? outcome->message : "exited with status 0",
                     untouched         ? " before it took its first job"
                     : outcome->signal ? ""
                                       : " without finishing the job");
    outcome->exit_code = -1; /* that of the process is not the job's */
    return true;
}

/* Returns as explain_silence does. */
static bool exchange(struct resident *resident, const struct run_request *request, int64_t deadline,
                     struct run_outcome *outcome) {
    struct program *program = &resident->program;
    const struct buffer *job = &resident->job;
    size_t sent = resident->burst.under_way ? job->size : 0;
    resident->burst.under_way = false;
    resident->reply.size = 0;
    for (enum program_event event = PROGRAM_HAS_ROOM;;
         event = program_wait(program, request, deadline, sent < job->size)) {
        if (event == PROGRAM_HAS_ROOM) {
            ssize_t count = sent < job->size
                                ? write(program->fds[JOBS_FD], job->data + sent, job->size - sent)
                                : 0;
            sent += MAX(count, 0);
            continue;
        }
        if (event != PROGRAM_REPLIED)
            return explain_silence(resident, request, event, sent, outcome);
        enum reply_state state = read_reply(resident, request, outcome);
        if (state == REPLY_IS_LAST_WORDS)
            fd_close(&program->fds[REPLIES_FD]);
        if (state == REPLY_IS_FATAL || (state == REPLY_IS_WHOLE && sent < job->size))
            discard(resident, request, event);
        if (state == REPLY_IS_FATAL || state == REPLY_IS_WHOLE)
            return true;
    }
}

/* Sends the job with its followers, if it has any. The message fits a pipe's atomic write, so the
 * host gets all of it in one read, or none. */
static void try_burst(struct resident *resident, const struct run_request *request) {
    struct buffer *job = &resident->job;
    size_t own_size = job->size;
    int64_t left = request->task->restart_after
                       ? request->task->restart_after - resident->jobs_done - 1
                       : RUN_MOST_FOLLOWERS;
    if (!resident->is_quick || !resident->program.running || !resident->burst.board ||
        !request->find_followers || own_size >= PIPE_BUF)
        return;
    struct run_followers followers;
    followers.count = 0;
    followers.most = MIN(left, RUN_MOST_FOLLOWERS);
    followers.room = PIPE_BUF - own_size;
    request->find_followers(request->context, &followers);
    if (followers.count == 0)
        return;
    for (size_t i = 0; i < followers.count; i++)
        add_plugin_job(job, followers.jobs[i].job_id, 1, followers.jobs[i].args, (struct slice){0});
    burst_begin(&resident->burst);
    bool sent = write(resident->program.fds[JOBS_FD], job->data, job->size) > 0;
    if (sent) {
        program_await_any_sign(&resident->program, BURST_PATIENCE);
        burst_end(&resident->burst, (int)followers.count);
    }
    request->keep_followers(request->context, sent ? resident->burst.answered : 0);
    job->size = own_size;
}

void resident_run(struct resident *resident, const struct run_request *request,
                  struct run_outcome *outcome) {
    int64_t began = clock_monotonic(), deadline = program_deadline(request->task);
    write_job(request, &resident->job);
    if (!request->is_follower) {
        if (resident->program.running)
            check_idle(resident, request, began);
        try_burst(resident, request);
    }
    if (burst_take_reply(&resident->burst, outcome)) {
        resident->jobs_done++;
        return;
    }
    while ((resident->program.running || start(resident, request, outcome)) &&
           !exchange(resident, request, deadline, outcome))
        run_outcome_clear(outcome);

    if (++resident->jobs_done == request->task->restart_after)
        let_exit(resident);
    resident->idle_since = clock_monotonic();
    resident->is_quick = resident->idle_since - began < QUICK_JOB;
    if (resident->job.capacity + resident->reply.capacity > MIB) {
        buffer_free(&resident->job);
        buffer_free(&resident->reply);
    }
}

void resident_retire(struct resident *resident) {
    let_exit(resident);
    program_release(&resident->program);
    burst_close(&resident->burst);
    buffer_free(&resident->job);
    buffer_free(&resident->reply);
}
