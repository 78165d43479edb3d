/* Parsing JSON from outside, within the limits, and the protocol's forms of bytes and times. */
#pragma once

#include "daemon/base/buffer.h"

#include <jansson.h>
#include <stdbool.h>

/* Any JSON value; duplicate keys are refused. On failure returns NULL and fills `error`, whose text
 * may not be UTF-8. *too_large, if given, tells a broken limit from bad syntax. */
json_t *json_read(struct slice text, json_error_t *error, bool *too_large);

/* Appends the bytes of a string or a {"base64": ...}. False if `value` is neither. */
bool json_read_bytes(const json_t *value, struct buffer *out);

/* RFC 3339, with Z or an offset, to wall-clock microseconds. */
bool json_read_time(const char *text, int64_t *time);
