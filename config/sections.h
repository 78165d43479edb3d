/* The types of setting that hold a part of the file with rules of its own. */
#pragma once

#include "config/setting.h"

extern const struct setting_type setting_pools;   /* config.pools */
extern const struct setting_type setting_tasks;   /* config.tasks; after the pools */
extern const struct setting_type setting_params;  /* task_config.params */
extern const struct setting_type setting_command; /* task_config.words; after the params */

/* NULL if there is no such pool. The pool `default` is made on first need. */
const struct pool_config *pools_find(struct loader *loader, const char *name);
/* Reads the defaults and choices of a task's params, whose validity depends on its command. */
bool params_read_values(struct loader *loader, struct task_config *task, const struct node *params);
struct param_config *params_find(const struct task_config *task, struct slice name);
