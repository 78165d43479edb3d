/* The running daemon: its parts, wired together on one loop. */
#pragma once

#include "daemon/server/listener.h"
#include "daemon/server/metrics_http.h"
#include "daemon/server/server.h"
#include "daemon/service.h"

enum {
    DAEMON_SIGNALS = 4
};

struct daemon {
    uv_loop_t loop;
    int state_lock;
    bool has_runners;
    struct listener listener;
    struct metrics_http *metrics;
    struct jobs *jobs;
    struct server *server;
    struct service service;

    uv_signal_t signals[DAEMON_SIGNALS];
    uv_timer_t drain_timer, stop_timer;
    bool was_signalled;
    int exit_status;
};

/* Serves until it is stopped, and returns the exit status. */
int daemon_run(struct config *config);

/* `context` is the daemon. All or nothing. Appends a line for each warning, or the reason for
 * failing. */
bool daemon_reload(void *context, struct buffer *report);
/* Appends the config's warnings, and logs them. */
void daemon_warn_of_traps(const struct config *config, struct buffer *report);

void daemon_shutdown(void *context, bool now);
/* From the first until daemon_handle_signals, signals wait. Threads started meanwhile get none. */
void daemon_hold_signals(void);
void daemon_handle_signals(struct daemon *daemon);
void daemon_close_signals(struct daemon *daemon);
