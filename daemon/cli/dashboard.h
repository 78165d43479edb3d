/* What the overview prints and `top` draws. */
#pragma once

#include <jansson.h>
#include <stdio.h>

/* The stats, with `running` jobs and recent `errors` added, at most `rows` of each. NULL, with
 * `error` filled in, if the daemon does not answer. */
struct jobpool_error;
json_t *dashboard_fetch(int rows, struct jobpool_error *error);

void dashboard_print_pools(FILE *stream, const json_t *dashboard);
/* Running jobs and recent failures, in at most `lines` lines. */
void dashboard_print_jobs(FILE *stream, json_t *dashboard, int lines);
