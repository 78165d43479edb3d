/* The daemon's methods, carried out on the queue for the gateway's thread. Each returns the members
 * of a JSON-RPC reply, `result` or `error`, which the caller owns. */
#pragma once

#include "daemon/nats/link.h"

json_t *method_result(json_t *result);
json_t *method_error(const char *reason, const char *format, ...) PRINTF_LIKE(2);

json_t *method_submit(json_t *params);
json_t *method_cancel(int64_t id);
/* The job as it stands, finished or not. */
json_t *method_get(int64_t id);

/* The answers to `wait` and `output` for a job with this outcome. */
json_t *method_finished_job(const json_t *outcome);
json_t *method_output(const json_t *outcome, const json_t *params, struct buffer *raw);
