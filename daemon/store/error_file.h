/* The error log as a file. What cannot be written to it goes to stderr. One thread at a time. */
#pragma once

#include "daemon/base/buffer.h"

#include <stdbool.h>

enum {
    ERROR_FILE_GENERATIONS = 4
};

struct error_file {
    char *path;
    int fd;
    bool failing;
};

/* The path of the log (generation 0) or of a rotated one. The caller frees it. */
char *error_file_path(const char *path, int generation);

void error_file_open(struct error_file *file, const char *path);
void error_file_close(struct error_file *file);
void error_file_append(struct error_file *file, struct slice lines);
/* Appends the part of `lines` that a crash kept from the file's end. */
void error_file_complete(struct error_file *file, struct slice lines);
bool error_file_would_exceed(const struct error_file *file, size_t extra, int64_t limit);
void error_file_sync(struct error_file *file);
void error_file_rotate(struct error_file *file);
