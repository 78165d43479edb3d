/* The private copies of plugin files. Each is a sealed file in memory, so it cannot change under a
 * running job, any user's host can load it, and nothing is left on disk. Any thread may call. */
#pragma once

#include "config/config.h"
#include "proto/jobpool_plugin.h"

struct plugin_copy {
    int fd;
    const struct jobpool_plugin *loaded; /* in the daemon; NULL unless the task is in_process */
};

/* Copies and checks the config's plugins, and drops the copies of configs that are out of use. */
bool plugin_copies_prepare(struct config *config, struct buffer *error);
/* For a plugin task of a prepared config. It lasts as long as the caller keeps that config. */
struct plugin_copy plugin_copies_find(const struct task_config *task);
/* Drops all but those that the daemon has loaded. */
void plugin_copies_clear(void);
