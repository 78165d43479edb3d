/* From a line of JSON-RPC to the method that serves it. */
#pragma once

#include "daemon/server/request.h"

/* False if the connection is now blocked, and the line must be served again when it is not. */
bool dispatch_line(struct connection *connection, struct slice line);
/* Serves the next request of the connection's batch, and returns its size. */
size_t dispatch_from_batch(struct connection *connection);
