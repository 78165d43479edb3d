/* Users' text in a form that cannot steer a terminal. Any thread may call. Needs libunistring. */
#pragma once

#include "daemon/base/buffer.h"

#include <stdbool.h>

/* Appends `text`. Control codes, line separators and direction overrides become \n, \u001b and the
 * like, as YAML writes them, and bytes that are not UTF-8 become \xff. */
void escape_add(struct buffer *out, struct slice text);
/* The same, for the characters that `is_escaped` chooses. */
void escape_add_where(struct buffer *out, struct slice text, bool (*is_escaped)(uint32_t));
