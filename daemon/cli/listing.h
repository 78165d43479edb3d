/* Finding jobs, and the tables of jobs and of failures that several commands show. */
#pragma once

#include "daemon/cli/program.h"

#include <jansson.h>
#include <stdio.h>

/* --task, --pool and --label. */
extern const struct cli_option listing_options[];
bool listing_has_filters(void);

/* Passes the newest `limit` jobs that match to `take`, an array at a time. `state` may be NULL.
 * Returns whether there are more. */
bool listing_fetch(const char *state, int64_t limit, void (*take)(json_t *jobs, void *context),
                   void *context);

void listing_print_jobs(FILE *stream, const json_t *jobs, bool with_headings);
/* Lines of the error log. */
void listing_print_errors(FILE *stream, const json_t *errors, bool with_headings);
