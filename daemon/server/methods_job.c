/* The methods on one job. */
#include "daemon/server/methods.h"
#include "daemon/server/shared.h"

struct sent {
    int64_t id, timeout_ms;
    const char *task, *key;
    bool unless_running;
};

static bool find(const struct request *request, int64_t id, enum reader_depth depth,
                 struct job_view *view, struct rpc_error *error) {
    const struct connection *connection = request->connection;
    return peer_find_job(&connection->peer, connection->server->jobs, id, depth, view, error);
}

bool method_get(struct request *request, const json_t *params, struct rpc_error *error) {
    static const struct param_spec specs[] = {
        PARAM(sent, id, FORM_INT, .max = INT64_MAX),
        PARAM(sent, task, FORM_NAME),
        PARAM(sent, key, FORM_NAME),
    };
    const struct connection *connection = request->connection;
    struct sent sent = {.id = -1};
    struct job_view view;
    if (!PARAMS_READ(params, specs, &sent, error))
        return false;
    if (sent.id < 0 ? !sent.task || !sent.key : sent.task || sent.key)
        return rpc_fail(error, RPC_INVALID_PARAMS, "give id, or else both task and key");
    if (sent.key) {
        struct job_record wanted = {
            .task = sent.task, .uid = connection->peer.uid, .key = slice_of(sent.key)};
        sent.id = jobs_find_key(connection->server->jobs, &wanted, error);
    }
    if (error->message.size || !find(request, sent.id, READ_WITHOUT_STDIN, &view, error))
        return false;
    request_reply_job(request, &view, JOB_IN_FULL);
    return true;
}

static void free_handle(uv_handle_t *handle) {
    free(handle);
}

static void stop_timer(struct request *request) {
    if (request->state)
        uv_close(request->state, free_handle);
}

static void reply_on_event(struct job_watch *watch, const struct job *job, enum job_event event) {
    struct request *request = request_of(watch);
    stop_timer(request);
    if (request_fail_on_event(request, job, event))
        return;
    struct job_view view;
    job_get_view(job, &view);
    request_reply_job(request, &view, JOB_IN_FULL);
}

static void on_timeout(uv_timer_t *timer) {
    struct request *request = timer->data;
    struct job *job = request->watch.job;
    job_unwatch(&request->watch);
    reply_on_event(&request->watch, job, JOB_ENDED);
}

bool method_wait(struct request *request, const json_t *params, struct rpc_error *error) {
    static const struct param_spec specs[] = {
        PARAM_JOB_ID(sent),
        PARAM(sent, timeout_ms, FORM_INT, .max = INT64_MAX),
    };
    struct sent sent = {.timeout_ms = -1};
    struct job_view view;
    if (!PARAMS_READ(params, specs, &sent, error) ||
        !find(request, sent.id, READ_WITHOUT_STDIN, &view, error))
        return false;
    if (!view.live || sent.timeout_ms == 0) {
        request_reply_job(request, &view, JOB_IN_FULL);
        return true;
    }
    if (sent.timeout_ms > 0) {
        uv_timer_t *timer = request->state = xmalloc(sizeof *timer);
        uv_timer_init(request->connection->server->loop, timer);
        timer->data = request;
        uv_timer_start(timer, on_timeout, (uint64_t)sent.timeout_ms + 1, 0);
        request->abandon = stop_timer;
    }
    request_watch(request, view.live, JOB_ENDED | JOB_SET_ASIDE, reply_on_event);
    return true;
}

bool method_cancel(struct request *request, const json_t *params, struct rpc_error *error) {
    static const struct param_spec specs[] = {PARAM_JOB_ID(sent),
                                              PARAM(sent, unless_running, FORM_BOOL)};
    struct sent sent = {0};
    struct job_view view;
    if (!PARAMS_READ(params, specs, &sent, error) ||
        !find(request, sent.id, READ_WITHOUT_STDIN, &view, error))
        return false;
    if (view.live) {
        job_cancel(view.live, sent.unless_running);
        request_watch(request, view.live, JOB_SAVED, reply_on_event);
    } else {
        request_reply_job(request, &view, JOB_IN_FULL);
    }
    return true;
}

bool method_retry(struct request *request, const json_t *params, struct rpc_error *error) {
    static const struct param_spec specs[] = {PARAM_JOB_ID(sent)};
    struct sent sent = {0};
    struct job_view view;
    if (!PARAMS_READ(params, specs, &sent, error) ||
        !find(request, sent.id, READ_WHOLE, &view, error) ||
        !methods_find_task(request, view.record.task, error))
        return false;
    struct job *job = jobs_retry(request->connection->server->jobs, &view, error);
    if (job)
        request_watch(request, job, JOB_SAVED, reply_on_event);
    return job;
}
