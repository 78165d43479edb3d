/* The methods on one job. */
#include "daemon/server/job_reply.h"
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
    job_reply(request, &view);
    return true;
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
    job_reply_when(request, &view, JOB_ENDED, sent.timeout_ms);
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
    if (view.live)
        job_cancel(view.live, sent.unless_running);
    job_reply_when(request, &view, JOB_SAVED, -1);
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
    view.live = jobs_retry(request->connection->server->jobs, &view, error);
    if (view.live)
        job_reply_when(request, &view, JOB_SAVED, -1);
    return view.live;
}
