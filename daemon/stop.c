/* The signals, and the deadlines of a stop. */
#include "daemon/base/clock.h"
#include "daemon/base/log.h"
#include "daemon/daemon.h"

static const int handled_signals[DAEMON_SIGNALS] = {SIGTERM, SIGINT, SIGQUIT, SIGHUP};

static void on_drain_timeout(uv_timer_t *timer) {
    jobs_end_drain(CONTAINER_OF(timer, struct daemon, drain_timer)->jobs);
}

static void on_stop_timeout(uv_timer_t *timer) {
    log_warning("stop_timeout has passed");
    daemon_shutdown(CONTAINER_OF(timer, struct daemon, stop_timer), true);
}

static void on_stopped(void *context, bool all_saved) {
    struct daemon *daemon = context;
    daemon->exit_status = all_saved ? EXIT_SUCCESS : EXIT_FAILURE;
    uv_timer_stop(&daemon->stop_timer);
    server_finish(daemon->server);
}

void daemon_shutdown(void *context, bool now) {
    struct daemon *daemon = context;
    const struct config *config = jobs_config(daemon->jobs);
    if (!jobs_are_stopping(daemon->jobs)) {
        log_info("shutting down: no new jobs are accepted");
        jobs_shutdown(daemon->jobs, on_stopped, daemon);
        uv_timer_start(&daemon->drain_timer, on_drain_timeout, config->drain_timeout / MILLISECOND,
                       0);
        uv_timer_start(&daemon->stop_timer, on_stop_timeout, config->stop_timeout / MILLISECOND, 0);
        /* Clients that wait on systemd's socket are served by the next daemon. */
        if (daemon->listener.activated)
            server_stop_accepting(daemon->server);
        service_note_activity(&daemon->service);
    }
    if (now) {
        log_info("shutting down now: running jobs are being ended");
        uv_timer_stop(&daemon->stop_timer);
        jobs_shutdown_now(daemon->jobs);
    }
}

static void on_signal(uv_signal_t *handle, int number) {
    struct daemon *daemon = handle->data;
    AUTO_BUFFER struct buffer report = {0};
    if (number != SIGHUP) {
        daemon_shutdown(daemon, number == SIGQUIT || daemon->was_signalled);
        daemon->was_signalled = true;
        service_stopping(&daemon->service);
    } else if (jobs_are_stopping(daemon->jobs)) {
        jobs_reopen_error_log(daemon->jobs);
    } else {
        daemon_reload(daemon, &report);
    }
}

static void mask_signals(int how) {
    sigset_t set;
    sigemptyset(&set);
    for (int i = 0; i < DAEMON_SIGNALS; i++)
        sigaddset(&set, handled_signals[i]);
    pthread_sigmask(how, &set, NULL);
}

void daemon_hold_signals(void) {
    mask_signals(SIG_BLOCK);
}

void daemon_handle_signals(struct daemon *daemon) {
    uv_timer_init(&daemon->loop, &daemon->drain_timer);
    uv_timer_init(&daemon->loop, &daemon->stop_timer);
    for (int i = 0; i < DAEMON_SIGNALS; i++) {
        uv_signal_init(&daemon->loop, &daemon->signals[i]);
        daemon->signals[i].data = daemon;
        uv_signal_start(&daemon->signals[i], on_signal, handled_signals[i]);
    }
    mask_signals(SIG_UNBLOCK);
}

void daemon_close_signals(struct daemon *daemon) {
    /* Closing restores the default action, which would turn a late signal into a death. */
    daemon_hold_signals();
    for (int i = 0; i < DAEMON_SIGNALS; i++)
        uv_close((uv_handle_t *)&daemon->signals[i], NULL);
    uv_close((uv_handle_t *)&daemon->drain_timer, NULL);
    uv_close((uv_handle_t *)&daemon->stop_timer, NULL);
}
