/* The whole queue as the protocol's `stats`, from the stream and the hosts that answer. */
#pragma once

#include <jansson.h>

/* The caller owns the result. */
json_t *census_stats(void);
/* Names on stdout the tasks that the last census found without a host. Any thread may call. */
void census_print_unserved(void);
