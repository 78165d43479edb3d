/* /metrics over HTTP, served on the loop thread. */
#pragma once

#include "daemon/jobs/jobs.h"

struct metrics_http;

/* `jobs` is read only once the loop runs, so it may be set later. */
struct metrics_http *metrics_http_start(uv_loop_t *loop, const struct config *config,
                                        struct jobs *const *jobs, struct buffer *error);
void metrics_http_stop(struct metrics_http *metrics);
