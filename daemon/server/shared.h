/* What the files of this folder share. */
#pragma once

#include "daemon/server/connection.h"
#include "daemon/server/query.h"
#include "daemon/server/server.h"

struct server {
    uv_loop_t *loop;
    struct jobs *jobs;
    struct server_controls controls;
    bool may_accept, finishing;
    int open_handles;

    int listener, spare_fd;
    uv_poll_t accepting;
    uv_prepare_t turn;
    uv_idle_t no_waiting; /* active while a connection has work left over */
    uv_timer_t accept_pause, finish_deadline;

    struct connection *connections, *awake;
    struct user_count *users;
    int connection_count, open_requests;
    size_t buffered_bytes;

    struct queries queries;
    struct subscription *subscriptions;
};

/* Tells the jobs whether anyone has subscribed. */
void server_update_observer(struct server *server);
