/* A thread that speaks the daemon's protocol on behalf of the queue, so that jobpool's own commands
 * work across hosts. It serves one connection. */
#pragma once

#include "daemon/nats/link.h"

/* As `connect` in daemon/cli/program.h. */
int gateway_connect(const struct link_options *options, struct buffer *error);
