#include "daemon/server/connection.h"

#include "daemon/server/admission.h"
#include "daemon/server/dispatch.h"
#include "daemon/server/job_reply.h"
#include "daemon/server/methods.h"
#include "daemon/server/shared.h"
#include "proto/limits.h"

#include <sys/param.h>
#include <unistd.h>
#include <utlist.h>

enum {
    READ_BYTES = 64 * KIB,
    /* Small enough that workers, store and client all have work while the rest is parsed. */
    REQUESTS_PER_TURN = 64,
    BYTES_PER_TURN = 256 * KIB,
    /* Past this much unread, its requests wait. A client may send many before it reads any. */
    OUTPUT_HIGH_MARK = 16 * MIB,
    KEPT_BUFFER_BYTES = 32 * KIB,
};

void connection_wake(struct connection *connection) {
    if (connection->is_awake || connection->closed)
        return;
    connection->is_awake = true;
    DL_APPEND2(connection->server->awake, connection, prev_awake, next_awake);
}

static void try_again(struct room_ticket *ticket) {
    struct connection *connection = CONTAINER_OF(ticket, struct connection, ticket);
    connection->hold = CONNECTION_FREE;
    connection_wake(connection);
}

struct connection *connection_new(struct server *server, int fd, struct peer peer) {
    struct connection *connection = xmalloc(sizeof *connection);
    *connection = (struct connection){
        .server = server, .peer = peer, .fd = fd, .ticket.try_again = try_again};
    uv_poll_init(server->loop, &connection->poll, fd);
    DL_APPEND(server->connections, connection);
    connection_wake(connection);
    return connection;
}

static void receive(struct connection *connection) {
    static char bytes[READ_BYTES];
    ssize_t size = read(connection->fd, bytes, sizeof bytes);
    if (size < 0 && (errno == EAGAIN || errno == EINTR))
        return;
    connection->input_ended = size <= 0;
    /* The last line needs no newline. */
    if (size > 0)
        buffer_add(&connection->input, bytes, size);
    else if (connection->input.size > connection->consumed)
        buffer_add_char(&connection->input, '\n');
}

static void on_poll(uv_poll_t *poll, int status, int events) {
    struct connection *connection = CONTAINER_OF(poll, struct connection, poll);
    if (status < 0)
        connection->polled_events = 0;
    connection->peer_gone |= status < 0 || events & UV_PRIORITIZED;
    /* Reading is what clears a socket's error, after what was sent before it. */
    if (events & UV_READABLE || (status < 0 && !connection->input_ended))
        receive(connection);
    connection_wake(connection);
}

static size_t unsent(const struct connection *connection) {
    return connection->output.size - connection->sent;
}

bool connection_is_behind(const struct connection *connection) {
    return unsent(connection) >= OUTPUT_HIGH_MARK;
}

static bool may_catch_up(const struct connection *connection) {
    return connection->late_replies && !connection_is_behind(connection);
}

static bool may_serve(const struct connection *connection) {
    return connection->hold == CONNECTION_FREE && !connection->dismissed &&
           connection->load < REQUEST_LOAD_LIMIT && !connection_is_behind(connection);
}

static bool has_unscanned_input(const struct connection *connection) {
    return connection->batch || connection->scanned < connection->input.size;
}

/* Finds the next whole line. One that is too long is refused at once, and skipped as it arrives. */
static bool next_line(struct connection *connection, struct slice *line) {
    const struct buffer *input = &connection->input;
    while (connection->scanned < input->size) {
        const char *end =
            memchr(input->data + connection->scanned, '\n', input->size - connection->scanned);
        connection->scanned = end ? (size_t)(end - input->data) : input->size;
        *line = (struct slice){input->data + connection->consumed,
                               connection->scanned - connection->consumed};
        if (line->size > LIMIT_REQUEST_BYTES && !connection->skipping_line) {
            AUTO_RPC_ERROR struct rpc_error error = {0};
            rpc_fail_limit(
                &error, "request_bytes",
                "the request is longer than the limit of %d MiB; put large data in a file "
                "and send its path",
                LIMIT_REQUEST_BYTES / MIB);
            request_fail_unidentified(connection, &error);
            connection->skipping_line = true;
        }
        if (!connection->skipping_line || connection->dismissed)
            return end && !connection->dismissed;
        connection->consumed = connection->scanned += end != NULL;
        connection->skipping_line = !end;
    }
    return false;
}

void connection_serve(struct connection *connection) {
    size_t bytes = 0;
    for (int count = 0; count < REQUESTS_PER_TURN && may_catch_up(connection); count++)
        job_reply_catch_up(connection);
    for (int count = 0;
         count < REQUESTS_PER_TURN && bytes < BYTES_PER_TURN && may_serve(connection); count++) {
        struct slice line;
        if (connection->batch) {
            bytes += dispatch_from_batch(connection);
        } else if (!next_line(connection, &line)) {
            break;
        } else {
            bytes += line.size;
            if (dispatch_line(connection, line))
                connection->consumed = ++connection->scanned;
        }
    }
}

void connection_wrote(struct connection *connection) {
    connection_wake(connection);
    if (unsent(connection) <= LIMIT_UNREAD_BYTES)
        return;
    AUTO_RPC_ERROR struct rpc_error error = {0};
    rpc_fail_limit(&error, "unread_bytes",
                   "more than the limit of %d MiB of replies went unread, so the rest are dropped; "
                   "accepted jobs go on",
                   LIMIT_UNREAD_BYTES / MIB);
    connection_dismiss(connection, &error);
}

void connection_dismiss(struct connection *connection, const struct rpc_error *why) {
    struct buffer *output = &connection->output, rest = {0};
    if (connection->sent && unsent(connection)) {
        /* A line that has begun to leave is completed if it is short, so that it still parses. */
        const char *start = output->data + connection->sent;
        const char *end = memchr(start - 1, '\n', MIN(unsent(connection), (size_t)READ_BYTES));
        buffer_add(&rest, end ? start : "\n", end ? (size_t)(end + 1 - start) : 1);
    }
    if (!connection->dismissed)
        request_write_unidentified(&rest, why);
    buffer_free(output);
    *output = rest;
    connection->sent = 0;
    connection->dismissed = true;
    connection_wake(connection);
}

/* Drops the first *done bytes once that is cheap, and a large buffer once it is empty. */
static size_t trim(struct buffer *buffer, size_t *done) {
    size_t dropped = *done >= buffer->size / 2 ? *done : 0;
    buffer_drop_front(buffer, dropped);
    *done -= dropped;
    if (buffer->size == 0 && buffer->capacity > KEPT_BUFFER_BYTES)
        buffer_free(buffer);
    return dropped;
}

static void flush(struct connection *connection) {
    if (unsent(connection) && !connection->peer_gone) {
        ssize_t size = send(connection->fd, connection->output.data + connection->sent,
                            unsent(connection), MSG_NOSIGNAL);
        connection->sent += size > 0 ? size : 0;
        connection->peer_gone = size < 0 && errno != EAGAIN && errno != EINTR && errno != ENOBUFS;
    }
    if (connection->peer_gone)
        connection->sent = connection->output.size;
    trim(&connection->output, &connection->sent);
}

static void abandon_work(struct connection *connection) {
    room_ticket_leave(&connection->ticket);
    request_abandon_all(connection);
    subscriptions_end(connection);
}

static bool is_over(const struct connection *connection) {
    if (connection->dismissed)
        return unsent(connection) == 0;
    if (connection->peer_gone && connection->hold != CONNECTION_FREE)
        return true;
    bool owed = connection->open_requests || connection->subscription_count || unsent(connection);
    return connection->input_ended && !has_unscanned_input(connection) &&
           (connection->peer_gone || !owed);
}

static void choose_events(struct connection *connection) {
    bool has_room = !has_unscanned_input(connection) ||
                    connection->input.size - connection->consumed < READ_BYTES;
    int events =
        (has_room && !connection->input_ended && !connection->dismissed ? UV_READABLE : 0) |
        (unsent(connection) ? UV_WRITABLE : 0);
    /* After a half-close nothing marks the full close, but libuv reports a hang-up as whichever
     * event was asked for. */
    if (!events && !connection->peer_gone)
        events = UV_PRIORITIZED;
    if (events != connection->polled_events)
        uv_poll_start(&connection->poll, events, on_poll);
    connection->polled_events = events;
}

static void account(struct connection *connection) {
    size_t held = connection->input.size + unsent(connection) + connection->batch_bytes;
    held += connection->batch ? connection->batch->lines.size : 0;
    held = connection->closed ? 0 : held;
    connection->server->buffered_bytes += held - connection->accounted_bytes;
    connection->accounted_bytes = held;
}

void connection_end_turn(struct connection *connection) {
    if (connection->dismissed) {
        abandon_work(connection);
        connection->consumed = connection->scanned = connection->input.size;
    }
    flush(connection);
    /* It could not use its turn at a full pool, and would hold up those behind it. */
    if (connection->ticket.pool && connection_is_behind(connection)) {
        room_ticket_leave(&connection->ticket);
        connection->hold = CONNECTION_FREE;
    }
    connection->scanned -= trim(&connection->input, &connection->consumed);
    account(connection);
    if (is_over(connection)) {
        connection_close(connection);
        return;
    }
    choose_events(connection);
    if (may_catch_up(connection) || (has_unscanned_input(connection) && may_serve(connection)))
        connection_wake(connection);
}

void connection_release(struct connection *connection) {
    if (!connection->poll_closed || connection->open_requests)
        return;
    peer_free(&connection->peer);
    free(connection);
}

static void on_closed(uv_handle_t *handle) {
    struct connection *connection = CONTAINER_OF(handle, struct connection, poll);
    connection->poll_closed = true;
    connection_release(connection);
}

void connection_close(struct connection *connection) {
    struct server *server = connection->server;
    connection->closed = true;
    abandon_work(connection);
    if (connection->is_awake)
        DL_DELETE2(server->awake, connection, prev_awake, next_awake);
    DL_DELETE(server->connections, connection);
    admission_leave(server, connection->peer.uid);
    buffer_free(&connection->input);
    buffer_free(&connection->output);
    account(connection);
    uv_close((uv_handle_t *)&connection->poll, on_closed);
    close(connection->fd);
}
