/* `submit --each`: one job for each input on stdin, over one connection. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

struct bulk_plan {
    const char *name; /* of the param that each input fills */
    char separator;
    bool wait;
    int64_t max_fails; /* 0 for no limit */
};

/* Takes over `params`, which the jobs share. Returns the exit status, or dies of an interrupt. */
int bulk_submit(json_t *params, const struct bulk_plan *plan);
