/* The methods, a group to a file. */
#pragma once

#include "daemon/server/params.h"
#include "daemon/server/request.h"

/* On true it has ended the request, or will. On false the caller sends `error`. `params` may be
 * NULL, and is gone when the handler returns. */
typedef bool method_handler(struct request *request, const json_t *params, struct rpc_error *error);

method_handler method_submit, method_run;
method_handler method_get, method_wait, method_cancel, method_retry;
method_handler method_list, method_subscribe;
method_handler method_output;
method_handler method_errors;
method_handler method_tasks, method_stats, method_metrics;
method_handler method_tune, method_pause, method_resume;
method_handler method_reload, method_shutdown, method_shutdown_now;

/* The task, if it exists and the request's peer may run it. */
const struct task_config *methods_find_task(const struct request *request, const char *name,
                                            struct rpc_error *error);
/* Adds the members for the start of an ended job's stdout and stderr. */
void methods_add_output(const struct server *server, const struct job_record *record,
                        struct buffer *out);

void subscriptions_notify(void *server, const struct job *job);
void subscriptions_end(struct connection *connection);
