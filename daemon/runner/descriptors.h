/* Whole reads and writes on blocking descriptors. On failure, errno says why. */
#pragma once

#include "daemon/base/buffer.h"

#include <stdbool.h>

/* At an early end of file, errno is 0. */
bool fd_read_exactly(int fd, void *data, size_t size);
/* Safe in a signal handler. */
bool fd_write_all(int fd, const void *data, size_t size);
/* Appends the contents of a regular file. */
bool fd_read_file(const char *path, struct buffer *out);
/* A file in memory that holds `contents` and can never change, or -1. */
int fd_sealed_copy(const char *name, struct slice contents);
/* Closes *fd unless it is -1, and sets it to -1. Keeps errno. */
void fd_close(int *fd);

#define AUTO_CLOSE __attribute__((cleanup(fd_close)))
