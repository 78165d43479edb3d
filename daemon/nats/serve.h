/* `jobpool-nats serve`: feeds the local daemon from the queue until a signal stops it. */
#pragma once

#include "daemon/nats/queue.h"

/* Fill in this_host first; its name may be NULL. The process exits inside. */
_Noreturn void serve(const struct link_options *options, const struct queue_settings *settings);
