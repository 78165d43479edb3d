/* What systemd is told. Without systemd it does nothing, and never wakes the loop. */
#pragma once

#include "daemon/jobs/jobs.h"

struct service {
    const struct jobs *jobs;
    bool supervised;
    uv_timer_t watchdog, status, extension;
};

/* The socket that systemd passed, or -1. */
int service_activated_socket(void);
/* Also logs the reason. */
void service_failed_to_start(const char *reason);

void service_init(struct service *service, uv_loop_t *loop, const struct jobs *jobs);
void service_ready(struct service *service);
void service_reloading(void);
void service_note_activity(struct service *service);
/* Only after a signal: once told this, systemd sends no SIGTERM of its own. */
void service_stopping(struct service *service);
void service_close(struct service *service);
