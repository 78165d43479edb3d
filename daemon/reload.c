#include "daemon/base/log.h"
#include "daemon/daemon.h"
#include "daemon/runner/runner.h"

void daemon_warn_of_traps(const struct config *config, struct buffer *report) {
    config_explain_traps(config, report);
    AUTO_FREE char *lines = xstrdup(buffer_text(report));
    for (char *rest = lines, *line; (line = strtok_r(NULL, "\n", &rest));)
        log_warning("%s", line);
}

static bool check_unchanged(const char *key, const char *old, const char *new,
                            struct buffer *error) {
    if (strcmp(old, new) != 0)
        buffer_printf(error,
                      "%s cannot change from %s to %s in a reload: restart the daemon instead", key,
                      old, new);
    return strcmp(old, new) == 0;
}

/* Every step that can fail comes before the first change that cannot be undone. */
static bool switch_to(struct daemon *daemon, struct config *config, struct buffer *error) {
    const struct config *old = jobs_config(daemon->jobs);
    if (!check_unchanged("socket", old->socket, config->socket, error) ||
        !check_unchanged("state_dir", old->state_dir, config->state_dir, error) ||
        !runner_system_prepare(config, error))
        return false;
    bool metrics_move = strcmp(old->metrics_listen ?: "", config->metrics_listen ?: "") != 0;
    struct metrics_http *metrics = NULL;
    if (metrics_move && config->metrics_listen &&
        !(metrics = metrics_http_start(&daemon->loop, config, &daemon->jobs, error)))
        return false;
    if (config->socket_group != old->socket_group &&
        !listener_set_group(&daemon->listener, config->socket_group, error)) {
        metrics_http_stop(metrics);
        return false;
    }
    if (metrics_move) {
        metrics_http_stop(daemon->metrics);
        daemon->metrics = metrics;
    }
    jobs_reconfigure(daemon->jobs, config);
    return true;
}

bool daemon_reload(void *context, struct buffer *report) {
    struct daemon *daemon = context;
    service_reloading();
    struct config *config = config_load(jobs_config(daemon->jobs)->path, report);
    bool switched = config && switch_to(daemon, config, report);
    if (switched) {
        daemon_warn_of_traps(config, report);
        log_info("reloaded %s", config->path);
    } else {
        /* Whoever moved the log away still needs a new one. */
        jobs_reopen_error_log(daemon->jobs);
        log_error("reload failed, and the old config keeps serving: %s", buffer_text(report));
    }
    if (config)
        config_unref(config);
    service_ready(&daemon->service);
    return switched;
}
