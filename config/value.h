/* Converts one value to its param's type and checks it against the param's rules. The same code
 * serves a client's arguments and the config's own defaults. Any thread may call. */
#pragma once

#include "config/config.h"

struct conversion {
    struct slice cwd; /* the base of relative paths; without it they stay relative */
    struct buffer *out, *error;

    /* Zero at first, then what the value turned out to be: its strings, or its JSON text as one. */
    size_t string_count, total_bytes, longest_bytes;
    bool holds_nul;
    bool was_parsed; /* it came as JSON inside a string */
};

/* Appends the value as JSON, in a form that converts to itself; or else the cause of failure. */
bool value_convert(const struct param_config *param, const json_t *value,
                   struct conversion *conversion);
