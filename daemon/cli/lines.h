/* Splits stdin into inputs without ever blocking, so that replies are read while it is idle. */
#pragma once

#include "daemon/base/buffer.h"

#include <stdbool.h>

/* The caller sets `separator` and zeroes the rest. */
struct lines {
    char separator;
    struct buffer pending;
    size_t start, searched;
    bool at_eof;
    int64_t number;        /* of the line last returned; blank ones count */
    const char *complaint; /* why reading failed, or NULL */
};

/* The next line that is not blank, valid until the next call. False if there is none right now. */
bool lines_next(struct lines *lines, struct slice *line);
bool lines_finished(const struct lines *lines);
/* How many are yet to be returned, or -1 if there is no telling. It reads ahead to find the end of
 * the input. The number is exact only `at_eof`, and even then counts blank lines. */
int64_t lines_left(struct lines *lines);
