/* The calling side of the plugin interface, the same in a plugin host and in the daemon. */
#pragma once

#include "daemon/runner/reply.h"
#include "proto/jobpool_plugin.h"

/* Loads the library behind `fd`, which must stay open for good: the loader knows it by that number.
 * NULL on failure, with the cause appended to `error`. */
const struct jobpool_plugin *plugin_load(int fd, struct buffer *error);
const struct jobpool_function *plugin_find(const struct jobpool_plugin *plugin, const char *name,
                                           struct buffer *error);

/* One set-up of a plugin. Its owner fills in `plugin` and `function`, and in `call`: `task`,
 * `write`, `cancelled` and the members that describe each job. */
struct plugin_instance {
    struct jobpool_call call;
    const struct jobpool_plugin *plugin;
    const struct jobpool_function *function;
    bool is_set_up;
    enum reply_kind kind;
    struct buffer answer;
};

/* A reply's data lasts until the next call. The set-up's is REPLY_DONE or REPLY_SETUP_FAILED. */
struct reply plugin_instance_set_up(struct plugin_instance *instance);
struct reply plugin_instance_run(struct plugin_instance *instance);
void plugin_instance_tear_down(struct plugin_instance *instance);
