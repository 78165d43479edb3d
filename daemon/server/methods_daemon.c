/* The methods on the daemon, its tasks and its pools. */
#include "daemon/base/clock.h"
#include "daemon/jobs/stats.h"
#include "daemon/runner/arguments.h"
#include "daemon/server/methods.h"
#include "daemon/server/shared.h"
#include "proto/json_write.h"

static struct server *server_of(const struct request *request) {
    return request->connection->server;
}

static void write_task(const struct task_config *task, struct buffer *out) {
    json_write_key(out, task->name);
    buffer_add_char(out, '{');
    json_member_text(out, "description", task->description);
    json_member_text(out, "kind", task_kind_names[task->kind]);
    json_member_text(out, "pool", task->pool->name);
    json_member_bool(out, "idempotent", task->idempotent);
    json_member_int(out, "retries", task->retries);
    if (task->timeout)
        json_member_int(out, "timeout_ms", task->timeout / MILLISECOND);
    if (task->max_concurrent)
        json_member_int(out, "max_concurrent", task->max_concurrent);
    json_member_bool(out, "takes_any_args", task->takes_any_args);
    json_write_key(out, "params");
    arguments_describe(task, out);
    buffer_add_char(out, '}');
}

bool method_tasks(struct request *request, const json_t *params, struct rpc_error *error) {
    (void)params, (void)error;
    const struct config *config = jobs_config(server_of(request)->jobs);
    struct buffer *out = request_begin_result(request);
    buffer_add_text(out, "{\"tasks\":{");
    for (size_t i = 0; i < config->task_count; i++)
        if (peer_may_run(&request->connection->peer, &config->tasks[i]))
            write_task(&config->tasks[i], out);
    buffer_add_text(out, "}}");
    request_end(request);
    return true;
}

bool method_stats(struct request *request, const json_t *params, struct rpc_error *error) {
    (void)params, (void)error;
    const struct server *server = server_of(request);
    stats_write(server->jobs, server->connection_count, request_begin_result(request));
    request_end(request);
    return true;
}

bool method_metrics(struct request *request, const json_t *params, struct rpc_error *error) {
    (void)params, (void)error;
    AUTO_BUFFER struct buffer text = {0};
    stats_write_prometheus(server_of(request)->jobs, &text);
    struct buffer *out = request_begin_result(request);
    buffer_add_char(out, '{');
    json_member_text(out, "text", buffer_text(&text));
    buffer_add_char(out, '}');
    request_end(request);
    return true;
}

static bool check_not_stopping(const struct request *request, struct rpc_error *error) {
    return !jobs_are_stopping(server_of(request)->jobs) ||
           rpc_fail(error, RPC_SHUTTING_DOWN,
                    "the daemon is shutting down; try after its next start");
}

static struct pool *find_pool(const struct request *request, const json_t *params,
                              struct rpc_error *error) {
    struct jobs *jobs = server_of(request)->jobs;
    const char *name = json_string_value(json_object_get(params, "pool"));
    struct pool *pool = name ? jobs_find_pool(jobs, name) : NULL;
    if (pool)
        return check_not_stopping(request, error) ? pool : NULL;
    const struct config *config = jobs_config(jobs);
    AUTO_FREE const char **names = xcalloc(config->pool_count, sizeof *names);
    for (size_t i = 0; i < config->pool_count; i++)
        names[i] = config->pools[i].name;
    if (name)
        rpc_fail(error, RPC_UNKNOWN_POOL, "there is no pool '%.128s'", name);
    else
        rpc_fail(error, RPC_INVALID_PARAMS, "the param pool is required");
    params_suggest(error, name ?: "", names, config->pool_count);
    return NULL;
}

static bool reply_with_stats(struct request *request, const struct pool *pool) {
    stats_write_pool(pool, request_begin_result(request));
    request_end(request);
    return true;
}

bool method_tune(struct request *request, const json_t *params, struct rpc_error *error) {
    struct pool *pool = find_pool(request, params, error);
    if (!pool)
        return false;
    error->reason = RPC_INVALID_PARAMS;
    return pool_tune(pool, params, &error->message) && reply_with_stats(request, pool);
}

static bool set_paused(struct request *request, const json_t *params, bool paused,
                       struct rpc_error *error) {
    static const struct param_spec specs[] = {{"pool", .form = FORM_NAME}};
    const char *name;
    struct pool *pool =
        PARAMS_READ(params, specs, &name, error) ? find_pool(request, params, error) : NULL;
    if (!pool)
        return false;
    pool_set_paused(pool, paused);
    return reply_with_stats(request, pool);
}

bool method_pause(struct request *request, const json_t *params, struct rpc_error *error) {
    return set_paused(request, params, true, error);
}

bool method_resume(struct request *request, const json_t *params, struct rpc_error *error) {
    return set_paused(request, params, false, error);
}

bool method_reload(struct request *request, const json_t *params, struct rpc_error *error) {
    (void)params;
    const struct server_controls *controls = &server_of(request)->controls;
    AUTO_BUFFER struct buffer report = {0};
    if (!check_not_stopping(request, error))
        return false;
    if (!controls->reload(controls->context, &report))
        return rpc_fail(error, RPC_INVALID_CONFIG, "%s; the old config keeps serving",
                        buffer_text(&report));
    struct buffer *out = request_begin_result(request);
    buffer_add_text(out, "{\"warnings\":[");
    buffer_text(&report);
    for (char *rest = report.data, *line; (line = strtok_r(NULL, "\n", &rest));) {
        json_write_element(out);
        json_write_text(out, slice_of(line));
    }
    buffer_add_text(out, "]}");
    request_end(request);
    return true;
}

bool method_shutdown(struct request *request, const json_t *params, struct rpc_error *error) {
    (void)params, (void)error;
    const struct server_controls *controls = &server_of(request)->controls;
    controls->shutdown(controls->context, false);
    buffer_add_text(request_begin_result(request), "{}");
    request_end(request);
    return true;
}

bool method_shutdown_now(struct request *request, const json_t *params, struct rpc_error *error) {
    (void)params, (void)error;
    const struct server *server = server_of(request);
    server->controls.shutdown(server->controls.context, true);
    struct buffer *out = request_begin_result(request);
    buffer_add_text(out, "{\"returned\":");
    jobs_write_returned(server->jobs, out);
    buffer_add_char(out, '}');
    request_end(request);
    return true;
}
