#include "daemon/runner/resident.h"

#include "daemon/base/clock.h"
#include "daemon/runner/descriptors.h"
#include "daemon/runner/outcome.h"
#include "daemon/runner/plugin_copies.h"
#include "daemon/runner/reply.h"
#include "proto/json_write.h"
#include "proto/limits.h"

#include <sys/ioctl.h>
#include <sys/param.h>
#include <unistd.h>

#define EXIT_PATIENCE SECOND
#define BACK_TO_BACK MILLISECOND

static bool start(struct resident *resident, const struct run_request *request,
                  struct run_outcome *outcome) {
    const struct task_config *task = request->task;
    AUTO_LAUNCH struct launch launch;
    if (task->kind == TASK_PLUGIN) {
        launch_init_host(&launch, request, plugin_copies_find(task).fd);
        const char *const words[] = {"serve", task->plugin, task->name, task->function};
        for (size_t i = 0; i < ARRAY_SIZE(words); i++)
            launch_add_word(&launch, words[i]);
    } else if (!launch_init(&launch, request, outcome)) {
        return false;
    }
    resident->jobs_done = 0;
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
static void check_idle(struct resident *resident, const struct run_request *request) {
    if (request->task->kind == TASK_PLUGIN &&
        clock_monotonic() - resident->idle_since < BACK_TO_BACK)
        return;
    enum program_event event = program_wait(&resident->program, NULL, 0, false);
    if (event != PROGRAM_OVERDUE)
        discard(resident, NULL, event);
}

static void write_job(const struct run_request *request, struct buffer *out) {
    out->size = 0;
    if (request->task->kind == TASK_PLUGIN) {
        struct job_header header = {request->job_id, request->attempt, request->input.data != NULL,
                                    request->args.size, request->input.size};
        buffer_add(out, &header, sizeof header);
        buffer_add(out, request->args.data, request->args.size + 1);
        if (request->input.data)
            buffer_add(out, request->input.data, request->input.size);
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
    size_t sent = 0;
    resident->reply.size = 0;
    for (enum program_event event = PROGRAM_HAS_ROOM;;
         event = program_wait(program, request, deadline, sent < job->size)) {
        if (event == PROGRAM_HAS_ROOM) {
            ssize_t count = write(program->fds[JOBS_FD], job->data + sent, job->size - sent);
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

void resident_run(struct resident *resident, const struct run_request *request,
                  struct run_outcome *outcome) {
    if (resident->program.running)
        check_idle(resident, request);
    int64_t deadline = program_deadline(request->task);
    write_job(request, &resident->job);
    while ((resident->program.running || start(resident, request, outcome)) &&
           !exchange(resident, request, deadline, outcome))
        run_outcome_clear(outcome);

    if (++resident->jobs_done == request->task->restart_after)
        let_exit(resident);
    resident->idle_since = clock_monotonic();
    if (resident->job.capacity + resident->reply.capacity > MIB) {
        buffer_free(&resident->job);
        buffer_free(&resident->reply);
    }
}

void resident_retire(struct resident *resident) {
    let_exit(resident);
    program_release(&resident->program);
    buffer_free(&resident->job);
    buffer_free(&resident->reply);
}
