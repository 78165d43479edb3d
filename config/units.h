/* Durations and sizes as people write them. Any thread may call. A parser that fails appends the
 * cause to `error` and leaves its output alone. What a formatter appends parses back exactly. */
#pragma once

#include "daemon/base/buffer.h"

#include <stdbool.h>

/* 250ms, 60 s, 1.5h, 1h30m, 2 days. Only 0 needs no unit. */
bool units_parse_duration(const char *text, int64_t *microseconds, struct buffer *error);
/* 512B, 64MiB, 64M (the same), 1.5 GB (powers of 1000). Only 0 needs no unit. */
bool units_parse_size(const char *text, int64_t *bytes, struct buffer *error);

void units_format_duration(int64_t microseconds, struct buffer *out);
void units_format_size(int64_t bytes, struct buffer *out);
