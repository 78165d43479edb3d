/* The pools' and tasks' numbers, for people and for machines. They hold no job's data. */
#pragma once

#include "daemon/jobs/jobs.h"

/* The result of `stats`. */
void stats_write(const struct jobs *jobs, int connections, struct buffer *out);
void stats_write_pool(const struct pool *pool, struct buffer *out);
void stats_write_prometheus(const struct jobs *jobs, struct buffer *out);
/* One line, for `systemctl status`. */
void stats_write_summary(const struct jobs *jobs, struct buffer *out);

/* A removed pool is shown while it drains, unless a new one has taken its name. */
bool stats_shows_pool(const struct pool *pool);
/* A removed task is shown while it has unfinished jobs. */
bool stats_shows_task(const struct task *task);
