/* One client. Reading only fills its buffer; its requests are served in the loop's turn, a share at
 * a time, and its replies leave in one write per turn. */
#pragma once

#include "daemon/server/peer.h"

enum connection_hold {
    CONNECTION_FREE,
    CONNECTION_BLOCKED,     /* its next request waits in line at a full pool */
    CONNECTION_CALLER_RUNS, /* its last one is running */
};

struct connection {
    struct server *server;
    struct peer peer;
    int fd, polled_events;
    uv_poll_t poll;

    struct buffer input, output;
    size_t consumed, scanned,
        sent; /* input: served, and known to hold no newline; output: written */
    size_t accounted_bytes;
    bool skipping_line, input_ended;
    bool peer_gone; /* replies are dropped; what it sent is still served, unless it is held */
    bool dismissed; /* nothing more is served, and it closes once its output is out */
    bool closed, poll_closed, is_awake;

    struct batch *batch; /* whose requests are being served */
    size_t batch_bytes;  /* replies held back until their batches are whole */
    struct request *requests;
    struct late_reply *late_replies;
    struct subscription *subscriptions;
    int open_requests, load, subscription_count;
    enum connection_hold hold;
    struct room_ticket ticket;

    struct connection *prev, *next, *prev_awake, *next_awake;
};

struct connection *connection_new(struct server *server, int fd, struct peer peer);
/* Has it served and flushed in the coming turn. */
void connection_wake(struct connection *connection);
void connection_serve(struct connection *connection);
/* Writes, and decides what to wait for next. It may close the connection. */
void connection_end_turn(struct connection *connection);
/* It has so much to read that its requests, and replies that can, wait. */
bool connection_is_behind(const struct connection *connection);
/* After adding to `output`. */
void connection_wrote(struct connection *connection);
/* Drops what it has buffered, and hangs up once it has been told why. */
void connection_dismiss(struct connection *connection, const struct rpc_error *why);
void connection_close(struct connection *connection);
/* Frees a closed connection once its last request is over. */
void connection_release(struct connection *connection);

static inline bool connection_is_heard(const struct connection *connection) {
    return !connection->peer_gone && !connection->dismissed && !connection->closed;
}
