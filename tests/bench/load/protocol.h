/* How the load driver talks to one kind of server. Jobs are numbered from 0. A reply that is not a
 * success ends the program. */
#pragma once

#include "tests/bench/load/wire.h"

#include <stdbool.h>

struct load {
    int64_t jobs, in_flight, workers;
    const char *task;
    const char *label; /* jobpool: or NULL */
    bool submit;       /* jobpool: `submit` instead of `run` */
    bool no_wait;      /* stop the clock at the last reply, whether or not the jobs have run */
};

struct protocol {
    const char *name;

    /* The client's side, on the main thread. `argument` is the job's JSON. */
    void (*request)(const struct load *load, struct wire *wire, int64_t job, struct slice argument);
    /* Returns the job that the next reply answers. `oldest` is that job if replies are in order. */
    int64_t (*reply)(const struct load *load, struct wire *wire, int64_t oldest);

    /* A server with workers of its own says how many jobs they have ever executed. */
    int64_t (*count_executed)(const struct load *load, struct wire *wire);
    /* The others get worker threads, which call this for ever, one job at a time. */
    void (*take_job)(const struct load *load, struct wire *wire, bool first);
};

extern const struct protocol beanstalkd_protocol, gearman_protocol, jobpool_protocol,
    redis_protocol;
