#include "daemon/server/dispatch.h"

#include "daemon/server/json_arena.h"
#include "daemon/server/methods.h"
#include "daemon/server/shared.h"
#include "proto/json_write.h"
#include "proto/limits.h"

#include <ctype.h>

enum method_flag {
    ADMIN_ONLY = 1,
    NO_PARAMS = 2,
    MAY_WAIT = 4,
    ONLY_READS = 8, /* so it is skipped if nobody will get the reply */
};

static const struct method {
    const char *name;
    method_handler *serve;
    unsigned flags;
} methods[] = {
    {"submit", method_submit, 0},
    {"run", method_run, MAY_WAIT},
    {"wait", method_wait, MAY_WAIT | ONLY_READS},
    {"get", method_get, ONLY_READS},
    {"output", method_output, MAY_WAIT | ONLY_READS},
    {"cancel", method_cancel, 0},
    {"retry", method_retry, 0},
    {"list", method_list, ONLY_READS},
    {"subscribe", method_subscribe, 0},
    {"errors", method_errors, MAY_WAIT | ONLY_READS},
    {"tasks", method_tasks, NO_PARAMS | ONLY_READS},
    {"stats", method_stats, NO_PARAMS | ONLY_READS},
    {"metrics", method_metrics, NO_PARAMS | ONLY_READS},
    {"tune", method_tune, ADMIN_ONLY},
    {"pause", method_pause, ADMIN_ONLY},
    {"resume", method_resume, ADMIN_ONLY},
    {"reload", method_reload, ADMIN_ONLY | NO_PARAMS},
    {"shutdown", method_shutdown, ADMIN_ONLY | NO_PARAMS},
    {"shutdown_now", method_shutdown_now, ADMIN_ONLY | NO_PARAMS},
};

struct envelope {
    const json_t *version, *id, *method, *params;
    const char *stray_member;
};

static struct envelope open_envelope(json_t *message) {
    struct envelope envelope = {0};
    const char *name;
    json_t *value;
    json_object_foreach (message, name, value) {
        if (strcmp(name, "jsonrpc") == 0)
            envelope.version = value;
        else if (strcmp(name, "id") == 0)
            envelope.id = value;
        else if (strcmp(name, "method") == 0)
            envelope.method = value;
        else if (strcmp(name, "params") == 0)
            envelope.params = json_is_null(value) ? NULL : value;
        else
            envelope.stray_member = name;
    }
    return envelope;
}

static bool is_valid_id(const json_t *id) {
    return json_is_number(id) || json_is_null(id) ||
           (json_is_string(id) && json_string_length(id) <= LIMIT_NAME_BYTES);
}

static bool is_text(const json_t *value, const char *text) {
    return json_is_string(value) && json_string_length(value) == strlen(text) &&
           strcmp(json_string_value(value), text) == 0;
}

static bool check_envelope(const struct envelope *envelope, struct rpc_error *error) {
    if (!is_text(envelope->version, "2.0") || !json_is_string(envelope->method))
        return rpc_fail(error, RPC_INVALID_REQUEST,
                        "a request is an object with \"jsonrpc\": \"2.0\" and a \"method\" string");
    if (envelope->id && !is_valid_id(envelope->id))
        return rpc_fail(error, RPC_INVALID_REQUEST,
                        "\"id\" must be a number, or a string of at most %d bytes",
                        LIMIT_NAME_BYTES);
    if (envelope->stray_member)
        return rpc_fail(error, RPC_INVALID_REQUEST,
                        "a request has no member '%.64s'; a method's params go in \"params\"",
                        envelope->stray_member);
    if (envelope->params && !json_is_object(envelope->params) && !json_is_array(envelope->params))
        return rpc_fail(error, RPC_INVALID_REQUEST, "\"params\" must be an object");
    return true;
}

static const struct method *find_method(const json_t *name, struct rpc_error *error) {
    const char *names[ARRAY_SIZE(methods)];
    for (size_t i = 0; i < ARRAY_SIZE(methods); i++)
        if (is_text(name, names[i] = methods[i].name))
            return &methods[i];
    rpc_fail(error, RPC_UNKNOWN_METHOD, "there is no method '%.64s'", json_string_value(name));
    params_suggest(error, json_string_value(name), names, ARRAY_SIZE(names));
    return NULL;
}

static bool check_open_requests(const struct connection *connection, struct rpc_error *error) {
    if (connection->open_requests > LIMIT_OPEN_REQUESTS)
        return rpc_fail_limit(
            error, "open_requests",
            "this connection has reached the limit of %d requests in flight; wait "
            "for some replies",
            LIMIT_OPEN_REQUESTS);
    /* A client that asks little is served whatever the others do. */
    if (connection->server->open_requests > LIMIT_OPEN_REQUESTS_IN_ALL &&
        connection->open_requests > 16)
        return rpc_fail_limit(error, "open_requests_in_all",
                              "the daemon has reached the limit of %d requests in flight; wait for "
                              "some replies",
                              LIMIT_OPEN_REQUESTS_IN_ALL);
    return true;
}

static bool call(struct request *request, const struct envelope *envelope,
                 struct rpc_error *error) {
    const struct method *method = find_method(envelope->method, error);
    if (!method)
        return false;
    if (method->flags & ONLY_READS && !request_wants_reply(request)) {
        request_drop(request);
        return true;
    }
    if (method->flags & ADMIN_ONLY && !request->connection->peer.is_admin)
        return rpc_fail(error, RPC_FORBIDDEN, "only root and the daemon's user may call %s",
                        method->name);
    if (json_array_size(envelope->params))
        return rpc_fail(error, RPC_INVALID_PARAMS,
                        "params go by name: send an object, not an array");
    const json_t *params = json_is_object(envelope->params) ? envelope->params : NULL;
    return (!(method->flags & NO_PARAMS) || params_read(params, NULL, 0, NULL, error)) &&
           (!(method->flags & MAY_WAIT) || check_open_requests(request->connection, error)) &&
           method->serve(request, params, error);
}

static void serve(struct connection *connection, json_t *message) {
    AUTO_RPC_ERROR struct rpc_error error = {0};
    static struct buffer id;
    id.size = 0;
    struct envelope envelope = open_envelope(message);
    bool valid = check_envelope(&envelope, &error);
    if (envelope.id && is_valid_id(envelope.id))
        json_write_value(&id, envelope.id);
    else if (!valid)
        buffer_add_text(&id, "null");
    struct request *request = request_new(connection, buffer_slice(&id));
    if (!valid || !call(request, &envelope, &error))
        request_fail(request, &error);
    if (connection->hold != CONNECTION_BLOCKED)
        room_ticket_leave(&connection->ticket);
}

/* A batch becomes lines again, so that it can be served over many turns, and be held up. */
static bool begin_batch(struct connection *connection, const json_t *requests,
                        struct rpc_error *error) {
    if (json_array_size(requests) == 0)
        return rpc_fail(error, RPC_INVALID_REQUEST, "a batch needs at least one request");
    if (json_array_size(requests) > LIMIT_BATCH_LENGTH)
        return rpc_fail_limit(error, "batch_length",
                              "the batch is longer than the limit of %d requests; split it",
                              LIMIT_BATCH_LENGTH);
    struct batch *batch = connection->batch = xcalloc(1, sizeof *batch);
    batch->open = 1;
    for (size_t i = 0; i < json_array_size(requests); i++) {
        json_write_value(&batch->lines, json_array_get(requests, i));
        buffer_add_char(&batch->lines, '\n');
    }
    return true;
}

static struct slice without_padding(struct slice line) {
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    if (line.size >= 3 && memcmp(line.data, byte_order_mark, 3) == 0)
        line = (struct slice){line.data + 3, line.size - 3};
    while (line.size && isspace((unsigned char)line.data[line.size - 1]))
        line.size--;
    return line;
}

bool dispatch_line(struct connection *connection, struct slice line) {
    AUTO_RPC_ERROR struct rpc_error error = {0};
    json_error_t syntax;
    bool too_large;
    line = without_padding(line);
    if (line.size == 0)
        return true;
    json_t *message = json_arena_read(line, &syntax, &too_large);
    if (!message && too_large)
        rpc_fail_limit(&error, "json_shape", "the request is refused: %s", syntax.text);
    else if (!message)
        rpc_fail(&error, RPC_PARSE_ERROR,
                 "not JSON: %s, at byte %d; send one whole request per line", syntax.text,
                 syntax.position);
    else if (json_is_array(message) && !connection->batch)
        begin_batch(connection, message, &error);
    else
        serve(connection, message);
    if (error.message.size)
        request_fail(request_new(connection, slice_of("null")), &error);
    json_arena_release(message);
    return connection->hold != CONNECTION_BLOCKED;
}

size_t dispatch_from_batch(struct connection *connection) {
    struct batch *batch = connection->batch;
    const char *start = batch->lines.data + batch->served;
    size_t size = (const char *)rawmemchr(start, '\n') - start;
    if (dispatch_line(connection, (struct slice){start, size}))
        batch->served += size + 1;
    if (batch->served == batch->lines.size)
        batch_end_serving(connection);
    return size;
}
