#include "daemon/daemon.h"

#include "daemon/base/files.h"
#include "daemon/base/log.h"
#include "daemon/runner/runner.h"

#include <sys/prctl.h>
#include <sys/resource.h>
#include <sysexits.h>
#include <unistd.h>

static bool lock_state_dir(struct daemon *daemon, const char *state_dir, struct buffer *error) {
    AUTO_FREE char *path = xasprintf("%s/daemon.lock", state_dir);
    daemon->state_lock = files_make_folder(state_dir, 0700) ?: files_lock(path);
    if (daemon->state_lock == -EWOULDBLOCK)
        buffer_printf(
            error, "another daemon is already using %s; stop it first, or choose another state_dir",
            state_dir);
    else if (daemon->state_lock < 0)
        buffer_printf(error, "cannot use state_dir %s: %s", state_dir,
                      strerror(-daemon->state_lock));
    return daemon->state_lock >= 0;
}

static void raise_descriptor_limit(void) {
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
}

/* Since Linux 6.17 a process has a table sized for its CPUs, in which each wake-up would search a
 * share of all the idle workers. Size 0 selects the system's, which older kernels always use. */
static void use_the_large_futex_table(void) {
    enum {
        FUTEX_HASH = 78,
        SET_SLOTS = 1
    };
    prctl(FUTEX_HASH, SET_SLOTS, 0L, 0L, 0L);
}

/* Returns 0, or the exit status. EX_CONFIG tells systemd that a restart would not help. */
static int open_parts(struct daemon *daemon, struct config *config, struct buffer *error) {
    if (!lock_state_dir(daemon, config->state_dir, error) ||
        !listener_open(&daemon->listener, config, service_activated_socket(), error) ||
        !(daemon->has_runners = runner_system_start(config->state_dir, error)))
        return EXIT_FAILURE;
    raise_descriptor_limit();
    if (!runner_system_prepare(config, error))
        return EX_CONFIG;
    if (config->metrics_listen &&
        !(daemon->metrics = metrics_http_start(&daemon->loop, config, &daemon->jobs, error)))
        return EXIT_FAILURE;
    daemon_hold_signals();
    bool fatal;
    daemon->jobs = jobs_open(&daemon->loop, config, error, &fatal);
    return daemon->jobs ? 0 : fatal ? EX_CONFIG : EXIT_FAILURE;
}

static void on_ready(void *context) {
    struct daemon *daemon = context;
    log_info("ready on %s", daemon->listener.path);
    service_ready(&daemon->service);
}

static void on_activity(void *context) {
    service_note_activity(&((struct daemon *)context)->service);
}

static void serve(struct daemon *daemon) {
    service_init(&daemon->service, &daemon->loop, daemon->jobs);
    daemon->server = server_new(
        &daemon->loop, daemon->jobs, daemon->listener.fd,
        (struct server_controls){daemon, on_ready, on_activity, daemon_reload, daemon_shutdown});
    daemon_handle_signals(daemon);
    uv_run(&daemon->loop, UV_RUN_DEFAULT);

    daemon_close_signals(daemon);
    service_close(&daemon->service);
    server_release_store(daemon->server);
    log_info("stopped");
    if (!jobs_close(daemon->jobs)) {
        /* The locks must last for as long as that plugin runs. */
        if (!daemon->listener.activated)
            unlink(daemon->listener.path);
        _exit(daemon->exit_status);
    }
}

int daemon_run(struct config *config) {
    AUTO_BUFFER struct buffer error = {0}, warnings = {0};
    struct daemon daemon = {.listener = {.fd = -1, .lock = -1}};
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    use_the_large_futex_table();
    daemon_warn_of_traps(config, &warnings);
    int failure = uv_loop_init(&daemon.loop);
    if (failure) {
        service_failed_to_start(uv_strerror(failure));
        return EXIT_FAILURE;
    }
    daemon.exit_status = open_parts(&daemon, config, &error);
    if (daemon.exit_status)
        service_failed_to_start(buffer_text(&error));
    else
        serve(&daemon);

    metrics_http_stop(daemon.metrics);
    if (daemon.has_runners)
        runner_system_stop();
    listener_close(&daemon.listener);
    if (daemon.state_lock >= 0)
        close(daemon.state_lock);
    /* Last, so that a client that sees its connection close can start the next daemon. */
    if (daemon.server)
        server_close(daemon.server);
    uv_run(&daemon.loop, UV_RUN_DEFAULT);
    if (daemon.jobs)
        jobs_free(daemon.jobs);
    uv_loop_close(&daemon.loop);
    return daemon.exit_status;
}
