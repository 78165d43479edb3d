#include "daemon/base/clock.h"
#include "daemon/runner/arguments.h"
#include "daemon/server/job_reply.h"
#include "daemon/server/methods.h"
#include "daemon/server/shared.h"
#include "proto/json_read.h"
#include "proto/json_write.h"
#include "proto/limits.h"

#include <inttypes.h>

/* A century: further off, a time is surely a mistake. */
#define LONGEST_DELAY_MS (INT64_C(100) * 365 * 24 * 3600 * 1000)

struct sent {
    const char *task, *label, *key;
    const json_t *args, *input, *cwd, *after;
    int64_t priority, delay_ms, run_at;
};

static const struct param_spec specs[] = {
    PARAM(sent, task, FORM_NAME, .required = true),
    PARAM(sent, args, FORM_ANY),
    PARAM(sent, cwd, FORM_ANY),
    {"stdin", offsetof(struct sent, input), .form = FORM_ANY},
    PARAM(sent, label, FORM_NAME),
    PARAM(sent, key, FORM_NAME),
    PARAM(sent, priority, FORM_INT, .min = INT32_MIN, .max = INT32_MAX),
    PARAM(sent, delay_ms, FORM_INT, .max = LONGEST_DELAY_MS),
    PARAM(sent, run_at, FORM_TIME),
    PARAM(sent, after, FORM_ANY),
};

/* What the submission's slices point into. */
struct texts {
    struct buffer args, input, cwd, after, parents;
};

static void texts_free(struct texts *texts) {
    free(texts->args.data);
    free(texts->input.data);
    free(texts->cwd.data);
    free(texts->after.data);
    free(texts->parents.data);
}

const struct task_config *methods_find_task(const struct request *request, const char *name,
                                            struct rpc_error *error) {
    const struct peer *peer = &request->connection->peer;
    struct jobs *jobs = request->connection->server->jobs;
    const struct task_config *task = jobs_task_config(jobs, name);
    if (task && peer_may_run(peer, task))
        return task;
    if (task) {
        rpc_fail(error, RPC_FORBIDDEN,
                 "user %u may not run task '%s'; an administrator can add you to its `allow`",
                 peer->uid, name);
        return NULL;
    }
    const struct config *config = jobs_config(jobs);
    AUTO_FREE const char **names = xcalloc(config->task_count, sizeof *names);
    size_t count = 0;
    for (size_t i = 0; i < config->task_count; i++)
        if (peer_may_run(peer, &config->tasks[i]))
            names[count++] = config->tasks[i].name;
    rpc_fail(error, RPC_UNKNOWN_TASK, "the config has no task '%.128s'", name);
    params_suggest(error, name, names, count);
    return NULL;
}

static bool read_bytes(const char *name, const json_t *value, struct buffer *out,
                       struct rpc_error *error) {
    return !value || json_read_bytes(value, out) ||
           rpc_fail(error, RPC_INVALID_PARAMS, "%s must be a string, or {\"base64\": \"...\"}",
                    name);
}

static bool read_cwd(const json_t *value, struct buffer *cwd, struct rpc_error *error) {
    if (!value || !read_bytes("cwd", value, cwd, error))
        return !value;
    return (buffer_text(cwd)[0] == '/' && strlen(cwd->data) == cwd->size && cwd->size < PATH_MAX) ||
           rpc_fail(error, RPC_INVALID_PARAMS, "cwd must be an absolute path of less than %d bytes",
                    PATH_MAX);
}

static int compare_ids(const void *first, const void *second) {
    int64_t a = *(const int64_t *)first, b = *(const int64_t *)second;
    return (a > b) - (a < b);
}

static bool check_parent(const struct connection *connection, int64_t id, struct rpc_error *error) {
    struct job_view view;
    if (peer_find_job(&connection->peer, connection->server->jobs, id, READ_WITHOUT_STDIN, &view,
                      error))
        return true;
    if (error->reason == RPC_NOT_FOUND)
        rpc_fail(error, RPC_UNKNOWN_DEPENDENCY, ", so nothing can come after it");
    return false;
}

/* Leaves the distinct ids in texts->parents, and as JSON in texts->after. */
static bool read_after(const struct connection *connection, const json_t *after,
                       struct texts *texts, struct rpc_error *error) {
    size_t count = json_is_array(after) ? json_array_size(after) : after != NULL;
    if (count == 0)
        return true;
    if (count > LIMIT_DEPENDENCIES)
        return rpc_fail_limit(error, "dependencies", "after names more than the limit of %d jobs",
                              LIMIT_DEPENDENCIES);
    AUTO_FREE int64_t *ids = xcalloc(count, sizeof *ids);
    for (size_t i = 0; i < count; i++)
        if (!params_read_int(json_is_array(after) ? json_array_get(after, i) : after, &ids[i]))
            return rpc_fail(error, RPC_INVALID_PARAMS, "after must be a job id, or a list of them");
    qsort(ids, count, sizeof *ids, compare_ids);
    buffer_add_char(&texts->after, '[');
    for (size_t i = 0; i < count; i++) {
        if (i && ids[i] == ids[i - 1])
            continue;
        if (!check_parent(connection, ids[i], error))
            return false;
        buffer_add(&texts->parents, &ids[i], sizeof *ids);
        json_write_element(&texts->after);
        buffer_add_int(&texts->after, ids[i]);
    }
    buffer_add_char(&texts->after, ']');
    return true;
}

static bool read_submission(const struct request *request, const json_t *params,
                            struct texts *texts, struct submission *submission,
                            struct rpc_error *error) {
    struct sent sent = {0};
    if (!PARAMS_READ(params, specs, &sent, error))
        return false;
    if (sent.delay_ms && sent.run_at)
        return rpc_fail(error, RPC_INVALID_PARAMS, "give delay_ms or run_at, not both");
    if (sent.key && !sent.key[0])
        return rpc_fail(error, RPC_INVALID_PARAMS, "key is empty; leave it out, or name the work");
    const struct task_config *task = methods_find_task(request, sent.task, error);
    if (!task || !read_cwd(sent.cwd, &texts->cwd, error) ||
        !read_bytes("stdin", sent.input, &texts->input, error))
        return false;
    if (task->cwd_is_callers && !sent.cwd)
        return rpc_fail(error, RPC_INVALID_PARAMS,
                        "task '%s' runs in the caller's folder, so send cwd", task->name);
    if (!arguments_check(task, sent.args, buffer_slice(&texts->cwd), &texts->args,
                         &error->message)) {
        error->reason = RPC_INVALID_ARGS;
        return false;
    }
    if (!read_after(request->connection, sent.after, texts, error))
        return false;
    submission->record = (struct job_record){
        .task = task->name,
        .uid = request->connection->peer.uid,
        .priority = sent.priority,
        .args = buffer_slice(&texts->args),
        .after = buffer_slice(&texts->after),
        .label = slice_of(sent.label),
        .key = slice_of(sent.key),
        .cwd = task->cwd_is_callers ? buffer_slice(&texts->cwd) : (struct slice){0},
        .input = buffer_slice(&texts->input),
        .progress.run_at = sent.run_at,
    };
    submission->delay = sent.delay_ms * MILLISECOND;
    submission->parents = (const int64_t *)texts->parents.data;
    submission->parent_count = texts->parents.size / sizeof(int64_t);
    return true;
}

static bool submit(struct request *request, const json_t *params, bool is_run,
                   struct rpc_error *error) {
    struct connection *connection = request->connection;
    __attribute__((cleanup(texts_free))) struct texts texts = {0};
    struct submission submission;
    struct job_view view;
    if (!read_submission(request, params, &texts, &submission, error))
        return false;
    submission.is_run = is_run;
    submission.ticket = &connection->ticket;
    enum submit_status status = jobs_submit(connection->server->jobs, &submission, &view, error);
    if (status == SUBMIT_REFUSED)
        return false;
    if (status == SUBMIT_BLOCKED) {
        connection->hold = CONNECTION_BLOCKED;
        request_drop(request);
        return true;
    }
    request->flags = REPLY_BRIEF | (is_run ? REPLY_WITH_OUTPUT : 0) |
                     (status == SUBMIT_DUPLICATE ? REPLY_AS_DUPLICATE : 0);
    if (status == SUBMIT_CALLER_RUNS) {
        request->flags |= REPLY_HOLDS_CONNECTION;
        connection->hold = CONNECTION_CALLER_RUNS;
    }
    job_reply_when(request, &view, is_run || status == SUBMIT_CALLER_RUNS ? JOB_ENDED : JOB_SAVED,
                   -1);
    return true;
}

bool method_submit(struct request *request, const json_t *params, struct rpc_error *error) {
    return submit(request, params, false, error);
}

bool method_run(struct request *request, const json_t *params, struct rpc_error *error) {
    return submit(request, params, true, error);
}
