#include "daemon/server/server.h"

#include "daemon/server/admission.h"
#include "daemon/server/methods.h"
#include "daemon/server/shared.h"

#include <unistd.h>
#include <utlist.h>

enum {
    FINISH_MS = 2000,
    ACCEPT_PAUSE_MS = 100
};

static void start_accepting(uv_timer_t *timer);

static void on_client(uv_poll_t *poll, int status, int events) {
    (void)status, (void)events;
    struct server *server = poll->data;
    if (admission_accept(server))
        return;
    uv_poll_stop(poll);
    uv_timer_start(&server->accept_pause, start_accepting, ACCEPT_PAUSE_MS, 0);
}

static void start_accepting(uv_timer_t *timer) {
    struct server *server = timer->data;
    if (server->may_accept)
        uv_poll_start(&server->accepting, UV_READABLE, on_client);
}

void server_stop_accepting(struct server *server) {
    server->may_accept = false;
    uv_poll_stop(&server->accepting);
}

static void on_committed(void *context, uint64_t serial, bool logged) {
    struct server *server = context;
    queries_committed(&server->queries, serial, logged);
    if (serial == 1) {
        start_accepting(&server->accept_pause);
        server->controls.ready(server->controls.context);
    }
    server->controls.activity(server->controls.context);
}

void server_update_observer(struct server *server) {
    jobs_observe(server->jobs,
                 (struct jobs_observer){server, server->subscriptions ? subscriptions_notify : NULL,
                                        on_committed});
}

static void keep_turning(uv_idle_t *idle) {
    (void)idle;
}

static bool owes_nothing(const struct server *server) {
    for (const struct connection *each = server->connections; each; each = each->next)
        if (each->output.size || each->is_awake || each->load)
            return false;
    return queries_are_idle(&server->queries);
}

static void end_connections_turn(struct server *server) {
    /* One that wakes again goes to the back, for the next turn. */
    struct connection *last = server->awake ? server->awake->prev_awake : NULL;
    for (struct connection *connection = NULL; connection != last;) {
        connection = server->awake;
        DL_DELETE2(server->awake, connection, prev_awake, next_awake);
        connection->is_awake = false;
        connection_end_turn(connection);
    }
    admission_limit_buffers(server);
}

static void take_turn(uv_prepare_t *turn) {
    struct server *server = turn->data;
    jobs_collect(server->jobs);
    for (struct connection *each = server->awake; each; each = each->next_awake)
        connection_serve(each);
    jobs_dispatch(server->jobs);
    queries_advance(&server->queries);
    end_connections_turn(server);
    jobs_release(server->jobs);
    if (server->awake || jobs_await_news(server->jobs))
        uv_idle_start(&server->no_waiting, keep_turning);
    else
        uv_idle_stop(&server->no_waiting);
    if (server->finishing && owes_nothing(server))
        uv_stop(server->loop);
}

enum {
    HANDLES = 6
};

static uv_handle_t *handle_at(struct server *server, int index) {
    return (void *[HANDLES]){&server->accepting,       &server->turn,
                             &server->no_waiting,      &server->accept_pause,
                             &server->finish_deadline, &server->queries.wakeup}[index];
}

struct server *server_new(uv_loop_t *loop, struct jobs *jobs, int listener,
                          struct server_controls controls) {
    struct server *server = xmalloc(sizeof *server);
    *server = (struct server){.loop = loop,
                              .jobs = jobs,
                              .controls = controls,
                              .listener = listener,
                              .spare_fd = -1,
                              .may_accept = true,
                              .open_handles = HANDLES};
    uv_poll_init(loop, &server->accepting, listener);
    uv_prepare_init(loop, &server->turn);
    uv_idle_init(loop, &server->no_waiting);
    uv_timer_init(loop, &server->accept_pause);
    uv_timer_init(loop, &server->finish_deadline);
    queries_init(&server->queries, loop, jobs_config(jobs)->state_dir);
    for (int i = 0; i < HANDLES; i++)
        handle_at(server, i)->data = server;
    server_update_observer(server);
    uv_prepare_start(&server->turn, take_turn);
    return server;
}

static void on_finish_deadline(uv_timer_t *timer) {
    uv_stop(timer->loop);
}

void server_finish(struct server *server) {
    server->finishing = true;
    uv_timer_start(&server->finish_deadline, on_finish_deadline, FINISH_MS, 0);
}

void server_release_store(struct server *server) {
    uv_prepare_stop(&server->turn);
    server_stop_accepting(server);
    queries_stop(&server->queries);
}

static void on_handle_closed(uv_handle_t *handle) {
    struct server *server = handle->data;
    if (--server->open_handles == 0)
        free(server);
}

void server_close(struct server *server) {
    while (server->connections)
        connection_close(server->connections);
    if (server->spare_fd >= 0)
        close(server->spare_fd);
    for (int i = 0; i < HANDLES; i++)
        uv_close(handle_at(server, i), on_handle_closed);
}
