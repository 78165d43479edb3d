/* The parts of a `stats` reply, as several commands show them. */
#pragma once

#include "daemon/cli/table.h"

/* One line on the daemon, and a second if its store is in trouble. */
void stats_print_daemon(FILE *stream, const json_t *stats);
/* A cell with a pool's state. */
void stats_add_state(struct table *table, const json_t *pool);
/* A cell with a percentile, such as "p99", of `timing` in a pool or a task. */
void stats_add_percentile(struct table *table, const json_t *owner, const char *timing,
                          const char *percentile);
/* A cell with a count that is bad news unless it is 0. */
void stats_add_alarm(struct table *table, const json_t *owner, const char *count);
/* The sizes and counts of an object of pools by name. */
void stats_print_pools(json_t *pools);
