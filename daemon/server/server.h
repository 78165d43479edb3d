/* The socket, its connections and the methods. It also drives the jobs, once each turn of the loop.
 * Everything here runs on the loop thread. */
#pragma once

#include "daemon/jobs/jobs.h"

struct server;

/* What the server asks of the daemon around it. */
struct server_controls {
    void *context;
    void (*ready)(void *context);    /* recovery is on disk, and clients are being served */
    void (*activity)(void *context); /* some job has changed */
    /* Appends a line for each warning, or the reason for failing. */
    bool (*reload)(void *context, struct buffer *report);
    void (*shutdown)(void *context, bool now);
};

/* Once, before any thread uses jansson. */
void server_set_up_json(void);

/* `listener` stays the caller's to close. */
struct server *server_new(uv_loop_t *loop, struct jobs *jobs, int listener,
                          struct server_controls controls);
void server_stop_accepting(struct server *server);
/* Serves a connected socket as if it had been accepted. */
void server_adopt(struct server *server, int fd);

/* Ending, in this order. Finish gives clients a moment to take their replies, and stops the loop.
 * Then the store is let go. Close hangs up, and the server is freed once the loop has run out. */
void server_finish(struct server *server);
void server_release_store(struct server *server);
void server_close(struct server *server);
