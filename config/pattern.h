/* POSIX extended regular expressions that match a whole value, in time linear in its length and in
 * fixed memory. Any thread may call. */
#pragma once

#include "daemon/base/buffer.h"

#include <stdbool.h>

struct pattern;

/* The caller frees the result. NULL on failure, with a static cause and remedy in *problem. */
struct pattern *pattern_compile(const char *text, const char **problem);
size_t pattern_size(const struct pattern *pattern);
/* The value is read as UTF-8. A stray byte is a character that only `.` and [^...] match. */
bool pattern_matches(const struct pattern *pattern, struct slice value);
