/* One request for each of many jobs, pipelined. */
#pragma once

#include "daemon/cli/session.h"

/* The caller sets the members up to `ids`, then fills that. */
struct series {
    const char *method;
    int64_t deadline; /* of each `wait`; FOREVER for none */
    /* These return a job's exit status, or SERIES_GOES_ON after series_follow_up. `refused` may be
     * NULL; it is then series_warn. */
    int (*answered)(struct series *series, int64_t id, json_t *job, bool followed_up);
    int (*refused)(struct series *series, int64_t id, const struct jobpool_error *error);
    int64_t *ids;
    size_t count;
};

enum {
    SERIES_GOES_ON = -1
};

enum series_order {
    OLDEST_FIRST = 1,
    NEWEST_FIRST = -1
};

void series_take_words(struct series *series, const struct cli_words *line);
void series_sort(struct series *series, enum series_order order);
/* Frees the ids. Returns the one job's status; with several, 1 if any was not 0. */
int series_run(struct series *series);
int series_follow_up(const struct series *series, int64_t id, const char *method);
int series_warn(struct series *series, int64_t id, const struct jobpool_error *error);
