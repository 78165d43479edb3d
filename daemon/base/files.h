/* File chores. Failures are negative errno values. */
#pragma once

#include "daemon/base/buffer.h"

#include <sys/types.h>

/* Writes all of `data` at `offset`, or at the file's own position if that is -1. */
int files_write(int fd, struct slice data, off_t offset);
/* Makes the folder with `mode`, and any missing parents with the usual one. */
int files_make_folder(const char *path, mode_t mode);
int files_make_parent(const char *path, mode_t mode);
/* A descriptor that holds the lock until it is closed; -EWOULDBLOCK if someone else has it. */
int files_lock(const char *path);
