/* A blocking connection, used by one thread. What is added to `out` is sent in one write when a
 * read has to wait, which pipelines every protocol alike. Any failure ends the program. */
#pragma once

#include "daemon/base/buffer.h"

enum {
    PATIENCE_SECONDS = 60
};

struct wire {
    int fd;
    struct buffer in, out;
    size_t consumed; /* of `in` */
};

/* `address` is a port on 127.0.0.1 if it is all digits, and otherwise a Unix socket's path. */
struct wire *wire_connect(const char *address);
void wire_close(struct wire *wire);
/* Makes a read fail after PATIENCE_SECONDS without a byte. */
void wire_limit_waits(struct wire *wire);

/* Both return bytes that last until the next read. A line comes with a NUL for its newline. */
const char *wire_read(struct wire *wire, size_t size);
const char *wire_read_line(struct wire *wire);
/* What follows `prefix` in the next line, which must start with it. */
const char *wire_expect_line(struct wire *wire, const char *prefix);
