#include "daemon/service.h"

#include "daemon/base/clock.h"
#include "daemon/base/log.h"
#include "daemon/jobs/stats.h"

#include <systemd/sd-daemon.h>

enum {
    STATUS_DELAY_MS = 500,
    EXTENSION_MS = 1000
};

int service_activated_socket(void) {
    bool passed = sd_listen_fds(true) > 0 &&
                  sd_is_socket_unix(SD_LISTEN_FDS_START, SOCK_STREAM, 1, NULL, 0) > 0;
    return passed ? SD_LISTEN_FDS_START : -1;
}

void service_failed_to_start(const char *reason) {
    log_error("%s", reason);
    sd_notifyf(false, "STATUS=%.*s", (int)strcspn(reason, "\n"), reason);
}

static void send_status(uv_timer_t *timer) {
    AUTO_BUFFER struct buffer summary = {0};
    stats_write_summary(CONTAINER_OF(timer, struct service, status)->jobs, &summary);
    sd_notifyf(false, "STATUS=%s", buffer_text(&summary));
}

static void feed_watchdog(uv_timer_t *timer) {
    (void)timer;
    sd_notify(false, "WATCHDOG=1");
}

/* The daemon owns the deadline of a stop. systemd's own applies only if the loop hangs. */
static void extend_stop_timeout(uv_timer_t *timer) {
    (void)timer;
    sd_notify(false, "EXTEND_TIMEOUT_USEC=30000000");
}

void service_init(struct service *service, uv_loop_t *loop, const struct jobs *jobs) {
    uint64_t interval;
    service->jobs = jobs;
    service->supervised = getenv("NOTIFY_SOCKET");
    uv_timer_init(loop, &service->watchdog);
    uv_timer_init(loop, &service->status);
    uv_timer_init(loop, &service->extension);
    if (sd_watchdog_enabled(false, &interval) > 0)
        uv_timer_start(&service->watchdog, feed_watchdog, 0, interval / 2 / MILLISECOND + 1);
}

void service_ready(struct service *service) {
    send_status(&service->status);
    sd_notify(false, "READY=1");
}

void service_reloading(void) {
    sd_notify(false, "RELOADING=1");
}

void service_note_activity(struct service *service) {
    if (service->supervised && !uv_is_active((uv_handle_t *)&service->status))
        uv_timer_start(&service->status, send_status, STATUS_DELAY_MS, 0);
}

void service_stopping(struct service *service) {
    if (service->supervised && sd_notify(false, "STOPPING=1") > 0)
        uv_timer_start(&service->extension, extend_stop_timeout, 0, EXTENSION_MS);
}

void service_close(struct service *service) {
    uv_close((uv_handle_t *)&service->watchdog, NULL);
    uv_close((uv_handle_t *)&service->status, NULL);
    uv_close((uv_handle_t *)&service->extension, NULL);
}
