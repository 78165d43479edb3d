/* Checks a request's args against its task's params. Any thread may call. */
#pragma once

#include "config/config.h"

/* Appends the job's args to `out` as compact JSON: converted to the declared types, with defaults
 * filled in and relative paths resolved against `cwd`. `args` may be NULL and `cwd` absent. The
 * result passes this check again unchanged. On failure it appends the cause to `error`. */
bool arguments_check(const struct task_config *task, const json_t *args, struct slice cwd,
                     struct buffer *out, struct buffer *error);

/* Appends the `params` object of the `tasks` reply. */
void arguments_describe(const struct task_config *task, struct buffer *out);
