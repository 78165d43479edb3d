/* One worker's instance of an in_process plugin task. */
#pragma once

#include "daemon/runner/plugin_instance.h"

/* A zeroed one is ready for its first job. End it by tearing down `instance`. */
struct in_process {
    struct plugin_instance instance;
    const struct run_request *request;
    bool told_to_stop;
};

void in_process_run(struct in_process *plugin, const struct run_request *request,
                    struct run_outcome *outcome);
