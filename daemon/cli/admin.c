/* The commands that change the daemon. */
#include "daemon/base/clock.h"
#include "daemon/cli/commands.h"
#include "daemon/cli/session.h"
#include "daemon/cli/stats.h"
#include "daemon/cli/values.h"

static const char *now, *no_wait;

static json_t *pool_params(const char *pool) {
    json_t *params = json_object();
    value_set_text(params, "pool", pool);
    return params;
}

static int print_pools(json_t *pools) {
    const char *name;
    json_t *pool;
    if (!cli.json) {
        stats_print_pools(pools);
        return STATUS_OK;
    }
    json_object_foreach (pools, name, pool) {
        value_set_text(pool, "pool", name);
        cli_print_json(pool);
    }
    return STATUS_OK;
}

static int run_tune(const struct cli_words *line) {
    if (line->count < 2)
        cli_fail_usage("name a pool and at least one setting");
    json_t *params = pool_params(line->words[0]);
    for (int i = 1; i < line->count; i++) {
        char *value = line->words[i], *name = strsep(&value, "=");
        if (!value)
            cli_fail_usage("'%s' is not name=value", name);
        if (json_object_get(params, name))
            cli_fail_usage("%s is given twice", name);
        value_set_text(params, name, value);
    }
    AUTO_JSON json_t *pools = json_pack("{so}", line->words[0], cli_call("tune", params));
    return print_pools(pools);
}

/* The method has the command's name. */
static int run_on_pools(const struct cli_words *line) {
    const char *method = cli.command->name, *name;
    AUTO_JSON json_t *pools = json_object();
    AUTO_JSON json_t *stats = line->count ? NULL : cli_call("stats", NULL);
    json_t *pool;
    json_object_foreach (json_object_get(stats, "pools"), name, pool)
        json_object_set_new(pools, name, cli_call(method, pool_params(name)));
    for (int i = 0; i < line->count; i++)
        json_object_set_new(pools, line->words[i], cli_call(method, pool_params(line->words[i])));
    return print_pools(pools);
}

static int run_reload(const struct cli_words *line) {
    (void)line;
    AUTO_JSON json_t *reply = cli_call("reload", NULL);
    const json_t *warnings = json_object_get(reply, "warnings");
    for (size_t i = 0; i < json_array_size(warnings); i++)
        cli_warn("warning: %s", json_string_value(json_array_get(warnings, i)) ?: "");
    if (cli.json)
        cli_print_json(reply);
    return STATUS_OK;
}

static int run_shutdown(const struct cli_words *line) {
    (void)line;
    AUTO_JSON json_t *result = cli_call(now ? "shutdown_now" : "shutdown", NULL);
    size_t returned = json_array_size(json_object_get(result, "returned"));
    if (cli.json)
        cli_print_json(result);
    else if (returned)
        printf("%zu queued %s stored for the next start\n", returned,
               returned == 1 ? "job stays" : "jobs stay");
    struct jobpool_reply reply;
    struct jobpool_error error;
    while (!no_wait && cli_receive(FOREVER, -1, &reply, &error) != JOBPOOL_LOST)
        continue;
    return STATUS_OK;
}

static const struct cli_option shutdown_options[] = {
    {"now", .help = "end running jobs, and start no more", .value = &now},
    {"no-wait", .help = "return without waiting for the daemon to exit", .value = &no_wait},
    {0},
};

const struct cli_command cli_tune = {
    "tune", "POOL name=value...", "Change a pool's settings until the next reload or restart",
    "Settings: core_size, max_size, queue_capacity, keep_alive, allow_core_timeout,\n"
    "prestart, growth, rejection, thread_name_prefix. All apply, or none does.",
    .run = run_tune};

const struct cli_command cli_pause = {
    "pause", "[POOL...]", "Start no more jobs in these pools, or in any",
    "Running jobs finish and new ones are queued, until `resume` or a restart.",
    .run = run_on_pools};

const struct cli_command cli_resume = {
    "resume", "[POOL...]", "Start jobs again in these pools, or in all", .run = run_on_pools};

const struct cli_command cli_reload = {
    "reload", NULL, "Have the daemon read its config again",
    "It returns once the new config is in use. If that is faulty, it fails with the\n"
    "reason and the old one keeps serving.",
    .run = run_reload};

const struct cli_command cli_shutdown = {
    "shutdown",
    NULL,
    "Stop the daemon, and wait until it has exited",
    "Queued jobs keep starting for drain_timeout, and running ones have until\n"
    "stop_timeout. Jobs that have not started stay stored for the next start.",
    {shutdown_options},
    run_shutdown,
};
