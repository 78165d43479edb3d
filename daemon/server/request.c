#include "daemon/server/request.h"

#include "daemon/server/shared.h"
#include "proto/limits.h"

#include <utlist.h>

struct request *request_new(struct connection *connection, struct slice id) {
    struct request *request = xmalloc(sizeof *request + id.size);
    *request =
        (struct request){.connection = connection, .batch = connection->batch, .id_size = id.size};
    if (id.size)
        memcpy(request->id, id.data, id.size);
    if (request->batch)
        request->batch->open++;
    DL_APPEND(connection->requests, request);
    connection->open_requests++;
    connection->server->open_requests++;
    return request;
}

void request_set_weight(struct request *request, int weight) {
    request->connection->load += weight - request->weight;
    request->weight = weight;
}

static void batch_release(struct connection *connection, struct batch *batch) {
    if (--batch->open)
        return;
    connection->batch_bytes -= batch->replies.size;
    if (batch->replies.size && connection_is_heard(connection)) {
        batch->replies.data[0] = '[';
        buffer_add(&connection->output, batch->replies.data, batch->replies.size);
        buffer_add_text(&connection->output, "]\n");
        connection_wrote(connection);
    }
    buffer_free(&batch->replies);
    free(batch);
}

void batch_end_serving(struct connection *connection) {
    struct batch *batch = connection->batch;
    connection->batch = NULL;
    buffer_free(&batch->lines);
    batch_release(connection, batch);
}

void request_drop(struct request *request) {
    struct connection *connection = request->connection;
    request_set_weight(request, 0);
    DL_DELETE(connection->requests, request);
    if (request->batch)
        batch_release(connection, request->batch);
    free(request);
    connection->server->open_requests--;
    connection->open_requests--;
    connection_wake(connection);
    connection_release(connection);
}

void request_abandon_all(struct connection *connection) {
    struct request *request, *next;
    DL_FOREACH_SAFE (connection->requests, request, next) {
        if (!request->watch.job && !request->abandon)
            continue;
        job_unwatch(&request->watch);
        if (request->abandon)
            request->abandon(request);
        request_drop(request);
    }
    if (connection->batch)
        batch_end_serving(connection);
}

static void write_envelope(struct buffer *out, struct slice id, const char *member) {
    buffer_add_text(out, "{\"jsonrpc\":\"2.0\",\"id\":");
    buffer_add(out, id.data, id.size);
    buffer_add_text(out, member);
}

/* Replies that nobody will get are written all the same, and thrown away. */
static struct buffer *destination(struct request *request) {
    static struct buffer nowhere;
    if (!request_wants_reply(request))
        return &nowhere;
    return request->batch ? &request->batch->replies : &request->connection->output;
}

static struct buffer *begin_reply(struct request *request, const char *member) {
    struct buffer *out = destination(request);
    request->reply_start = out->size;
    if (request->batch)
        buffer_add_char(out, ',');
    write_envelope(out, (struct slice){request->id, request->id_size}, member);
    return out;
}

struct buffer *request_begin_result(struct request *request) {
    return begin_reply(request, ",\"result\":");
}

static void end_batched_reply(struct request *request, struct buffer *out) {
    struct connection *connection = request->connection;
    if (connection->batch_bytes + out->size - request->reply_start > LIMIT_UNREAD_BYTES / 2 &&
        out->size - request->reply_start > KIB) {
        AUTO_RPC_ERROR struct rpc_error error = {0};
        rpc_fail_limit(
            &error, "batch_reply_bytes",
            "the request was carried out, but its reply would take the batch's replies past "
            "the limit of %d MiB; ask for it by itself",
            LIMIT_UNREAD_BYTES / 2 / MIB);
        out->size = request->reply_start;
        rpc_error_write(begin_reply(request, ",\"error\":"), &error);
    }
    buffer_add_char(out, '}');
    connection->batch_bytes += out->size - request->reply_start;
}

void request_end_with_bytes(struct request *request, struct slice bytes) {
    struct buffer *out = destination(request);
    if (out == &request->connection->output) {
        buffer_add_text(out, "}\n");
        buffer_add(out, bytes.data, bytes.size);
        connection_wrote(request->connection);
    } else if (request->batch && out == &request->batch->replies) {
        end_batched_reply(request, out);
    } else {
        buffer_free(out);
    }
    request_drop(request);
}

void request_end(struct request *request) {
    request_end_with_bytes(request, (struct slice){0});
}

void request_fail(struct request *request, const struct rpc_error *error) {
    rpc_error_write(begin_reply(request, ",\"error\":"), error);
    request_end(request);
}

void request_watch(struct request *request, struct job *job, unsigned events,
                   void (*notify)(struct job_watch *, const struct job *, enum job_event)) {
    request_set_weight(request, events & JOB_SAVED ? WEIGHT_OF_SAVE : 0);
    request->watch = (struct job_watch){.events = events, .notify = notify};
    job_watch(job, &request->watch);
}

bool request_fail_on_event(struct request *request, const struct job *job, enum job_event event) {
    if (event != JOB_SET_ASIDE && event != JOB_NOT_SAVED)
        return false;
    AUTO_RPC_ERROR struct rpc_error error = {0};
    job_explain_event(job, event, &error);
    request_fail(request, &error);
    return true;
}

void request_write_unidentified(struct buffer *out, const struct rpc_error *error) {
    write_envelope(out, slice_of("null"), ",\"error\":");
    rpc_error_write(out, error);
    buffer_add_text(out, "}\n");
}

void request_fail_unidentified(struct connection *connection, const struct rpc_error *error) {
    request_write_unidentified(&connection->output, error);
    connection_wrote(connection);
}
